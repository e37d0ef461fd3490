#include "tests/unit/support.h"

#include "engine/value/pack.h"
#include "journal/base/limits.h"
#include "tests/faults/allocator.h"
#include "tests/unit/unpack.h"

#include <cJSON.h>
#include <glob.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static arena test_arena;
arena *const A = &test_arena;

int unit_teardown(void **state)
{
    (void)state;
    arena_free(A);
    return 0;
}

val parsed(const char *json)
{
    val v = json_parse(A, slice_of(json));
    if (val_failed(v))
        fail_msg("%s: %s", json, val_failure_message(v));
    return v;
}

const char *double_quoted(const char *text)
{
    char *copy = arena_str(A, text);
    for (char *quote = copy; (quote = strchr(quote, '\''));)
        *quote = '"';
    return copy;
}

val loose(const char *json)
{
    return parsed(double_quoted(json));
}

const char *printed(val v)
{
    val text = json_text(A, v);
    assert_string_equal(val_failure_message(text), "");
    return val_slice(text).data;
}

val repacked(val v)
{
    buf packed = {0};
    val back = NULL;
    assert_true(val_pack(&packed, v));
    assert_in_range(packed.len - val_size(v), 1, 5);
    assert_true(val_unpack(A, buf_slice(&packed), &back));
    buf_free(&packed);
    return back;
}

slice repeated(const char *piece, size_t count)
{
    size_t len = strlen(piece);
    char *text = arena_array(A, len * count + 1, 1);
    assert_non_null(text);
    for (size_t i = 0; i < len * count; i++)
        text[i] = piece[len == 1 ? 0 : i % len];
    return (slice){text, len * count};
}

val nested(size_t depth)
{
    val v = val_list(A, NULL, 0);
    while (--depth > 0)
        v = VAL_LIST_OF(A, v);
    return v;
}

void assert_failure(val v, const char *code, const char *part_of_message)
{
    if (!val_failed_as(v, code) || !strstr(val_failure_message(v), part_of_message))
        fail_msg("expected the failure %s with <%s>, but found %s <%s>", code, part_of_message,
                 val_failed(v) ? val_failure_code(v) : json_excerpt(A, v), val_failure_message(v));
}

static val file_bytes(const char *path)
{
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    buf bytes = {0};
    char block[4096];
    for (size_t len = 0; (len = fread(block, 1, sizeof block, file)) > 0;)
        buf_add(&bytes, block, len);
    assert_int_equal(fclose(file), 0);
    val v = val_bytes(A, buf_slice(&bytes));
    buf_free(&bytes);
    return v;
}

val public_files(const char *folder)
{
    const char *root = getenv("PAWL_TEST_DATA");
    glob_t found = {0};
    if (!root || glob(arena_printf(A, "%s/%s/*.json", root, folder), 0, NULL, &found) != 0)
        skip();
    val files = NULL;
    for (size_t i = 0; i < found.gl_pathc; i++)
        files = val_with(A, files, strrchr(found.gl_pathv[i], '/') + 1, file_bytes(found.gl_pathv[i]));
    globfree(&found);
    return files;
}

typedef struct {
    void (*work)(void *);
    void *context;
} job;

static void *run_job(void *context)
{
    job *j = context;
    j->work(j->context);
    return NULL;
}

void on_scope_stack(void (*work)(void *), void *context)
{
    pthread_attr_t attributes;
    pthread_t thread;
    assert_int_equal(pthread_attr_init(&attributes), 0);
    /* Red zones make frames larger by as much as a compiler likes. The plain build is held to the limit. */
    const char *sanitizers = getenv("PAWL_SANITIZE");
    size_t factor = sanitizers && *sanitizers ? 2 : 1;
    assert_int_equal(pthread_attr_setstacksize(&attributes, factor * LIMIT_STACK_BYTES), 0);
    job j = {work, context};
    assert_int_equal(pthread_create(&thread, &attributes, run_job, &j), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
    pthread_attr_destroy(&attributes);
}

/* Counts down to the allocation that fails; 0 when none will. */
static _Thread_local size_t until_failure;

bool allocation_must_fail(void)
{
    return until_failure > 0 && --until_failure == 0;
}

void sweep_allocations(val (*work)(arena *a, val input), val input)
{
    val expected = work(A, input);
    assert_false(val_failed_as(expected, "memory"));
    cJSON_InitHooks(&(cJSON_Hooks){__wrap_malloc, free});
    size_t noticed = 0;
    for (size_t nth = 1, left = 0; left == 0; nth++) {
        arena a = {0};
        until_failure = nth;
        val found = work(&a, input);
        left = until_failure;
        until_failure = 0;
        /* A message may lose a detail that there was no memory to quote. */
        bool same = val_failed(expected) ? val_failed_as(found, val_failure_code(expected))
                                         : val_equal(found, expected);
        if (!same && !val_failed_as(found, "memory"))
            fail_msg("with allocation %zu failing, the result is %s", nth, json_excerpt(A, found));
        noticed += !same;
        arena_free(&a);
    }
    cJSON_InitHooks(NULL);
    assert_true(noticed > 0);
}
