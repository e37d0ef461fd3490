#include "tests/workers/harness.h"

#include "engine/value/json.h"
#include "engine/value/utf8.h"
#include "tests/faults/allocator.h"
#include "tests/workers/canned.h"

#include <stdlib.h>
#include <string.h>

enum { PATIENCE_MS = 60000, TICK_MS = 10 };

uv_loop_t test_loop;
arena test_arena;
models *test_models;

static list trials;
static uv_timer_t tick; /* so that conditions outside the loop are looked at too */
static uint64_t deadline_ms;

long allocations_left;
bool allocations_spared;

bool allocation_must_fail(void)
{
    return !allocations_spared && allocations_left > 0 && --allocations_left == 0;
}

static void on_tick(uv_timer_t *timer)
{
    (void)timer;
}

int harness_setup(void **state)
{
    (void)state;
    assert_int_equal(uv_loop_init(&test_loop), 0);
    uv_timer_init(&test_loop, &tick);
    uv_timer_start(&tick, on_tick, TICK_MS, TICK_MS);
    deadline_ms = uv_now(&test_loop) + PATIENCE_MS;
    test_models = models_open(&test_loop, (body_runner){0});
    return test_models ? 0 : -1;
}

int harness_teardown(void **state)
{
    (void)state;
    int faults = 0;
    models_close(test_models);
    canned_close_all();
    uv_close((uv_handle_t *)&tick, NULL);
    uv_run(&test_loop, UV_RUN_NOWAIT);
    faults += uv_loop_close(&test_loop) != 0;
    for (trial *t; (t = LIST_POP(&trials, trial, link));) {
        faults += t->finishes != 1;
        arena_free(&t->effect.arena);
        buf_free(&t->streamed);
    }
    arena_free(&test_arena);
    return -faults;
}

void turn_loop(void)
{
    if (uv_now(&test_loop) > deadline_ms)
        fail_msg("what the test waits for did not happen within %d ms", PATIENCE_MS);
    uv_run(&test_loop, UV_RUN_ONCE);
}

const char *text(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const char *made = arena_vprintf(&test_arena, format, args);
    va_end(args);
    return made;
}

const char *quoted(const char *json)
{
    char *copy = arena_str(&test_arena, json);
    for (char *c = copy; (c = strchr(c, '\''));)
        *c = '"';
    return copy;
}

val json(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const char *source = quoted(arena_vprintf(&test_arena, format, args));
    va_end(args);
    val v = json_parse(&test_arena, slice_of(source));
    if (val_failed(v))
        fail_msg("%s in %s", val_failure_message(v), source);
    return v;
}

val member(val v, const char *path)
{
    while (*path) {
        size_t len = strcspn(path, ".");
        v = val_kind_of(v) == VAL_LIST ? val_at(v, strtoul(path, NULL, 10)) : val_getn(v, (slice){path, len});
        path += len + (path[len] == '.');
    }
    return v;
}

static void on_finished(effect *e)
{
    ((trial *)e->host)->finishes++;
}

static void on_streamed(effect *e, slice piece)
{
    trial *t = e->host;
    assert_int_equal(utf8_valid_len(piece), piece.len);
    allocations_spared = true;
    buf_add(&t->streamed, piece.data, piece.len);
    allocations_spared = false;
    if (t->stop_when_streamed)
        e->stop(e);
}

trial *trial_new(effect_kind kind, val input)
{
    trial *t = ARENA_NEW(&test_arena, trial);
    t->effect = (effect){.kind = kind,
                         .run = "run-1",
                         .name = "test",
                         .key = "key-1",
                         .attempt = 1,
                         .input = input,
                         .finished = on_finished,
                         .streamed = on_streamed,
                         .host = t};
    list_push(&trials, &t->link);
    return t;
}

trial *trial_wait(trial *t)
{
    RUN_UNTIL(t->finishes > 0);
    return t;
}

const char *shown(val v)
{
    return v ? val_slice(json_text(&test_arena, v)).data : "nothing";
}

void check_json(val found, const char *expected, const char *file, int line)
{
    if (found && val_equal(found, json("%s", expected)))
        return;
    print_error("expected %s\n but got %s\n", quoted(expected), shown(found));
    _fail(file, line);
}

void check_contains(const char *found, const char *part, const char *file, int line)
{
    if (strstr(found, part))
        return;
    print_error("expected \"%s\" in \"%s\"\n", part, found);
    _fail(file, line);
}

void check_failure(const trial *t, const char *code, effect_verdict verdict, const char *part,
                   const char *file, int line)
{
    val result = t->effect.result;
    if (!val_failed_as(result, code) || t->effect.verdict != verdict) {
        print_error("expected the failure %s with verdict %d, but got %s with %d\n", code, verdict,
                    shown(result), t->effect.verdict);
        _fail(file, line);
    }
    check_contains(val_failure_message(result), part, file, line);
}
