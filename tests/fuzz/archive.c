/* Exports of runs and of audits. The input changes a real one. A run's is sealed again and imported, and if
 * it is accepted, everything that reads records gets to read these. */
#include "sdk/upkeep/archive.h"
#include "sdk/audit/export.h"
#include "sdk/audit/keys.h"
#include "sdk/upkeep/transfer.h"

#include "engine/value/json.h"
#include "tests/fuzz/fuzz.h"

#include <endian.h>
#include <pawl/test.h>
#include <pawl/upkeep.h>
#include <stdio.h>

enum { MOST_EDITS = 6, MOST_ITEMS = 256, MOST_BYTES = 16 * 1024 };

static pawl_val echo(pawl_io *io, pawl_val input)
{
    (void)io;
    return input;
}

static const pawl_step_def UNDO = {"undo", echo}, ECHO = {"echo", echo, &UNDO};

static pawl_val branch(pawl_ctx *c, pawl_val item)
{
    return pawl_step(c, &ECHO, item);
}

static pawl_val story(pawl_ctx *c, pawl_val input)
{
    const pawl_tool_def tool = {.step = &ECHO, .ask = true};
    pawl_fork(c, "fork", branch, input, NULL);
    pawl_sleep(c, pawl_random(c, 5) + 1);
    pawl_llm(c, "talk", &(pawl_llm_opts){.prompt = "go", .tools = &tool, .tool_count = 1});
    pawl_child(c, "branch", input, NULL);
    return pawl_fail("sad", "it ends badly");
}

static void setup(pawl_app *app)
{
    pawl_add_workflow(app, "story", story);
    pawl_add_workflow(app, "branch", branch);
    pawl_add_step(app, &UNDO);
}

static pawl_host *open_host(arena *a)
{
    val model = json_parse(a, slice_of("{\"rules\": [{\"user\": \"go\", \"call\": {\"name\": \"echo\"}},"
                                       "{\"say\": \"done\"}]}"));
    val answers = json_parse(a, slice_of("[{\"approve\": \"echo\"}]"));
    pawl_host *host = pawl_test_open(setup, &(pawl_test_opts){model, answers});
    REQUIRE(host);
    return host;
}

static pawl_host *tell_story(arena *a)
{
    pawl_host *host = open_host(a);
    pawl_start(host, "story", json_parse(a, slice_of("[1, 2.5]")), &(pawl_start_opts){"r"});
    REQUIRE(val_is_str(val_get(val_get(pawl_test_wait(host, "r"), "error"), "code"), "sad"));
    return host;
}

/* What lies between its first line and its seal. */
static slice real_items(arena *a)
{
    static char bytes[MOST_BYTES];
    static size_t len;
    if (len == 0) {
        const char *path = arena_printf(a, "%s/real.pawl", scratch_folder());
        pawl_host *host = tell_story(a);
        REQUIRE(!val_failed(transfer_export(host, "r", path)));
        pawl_close(host);
        FILE *file = fopen(path, "rb");
        REQUIRE(file);
        len = fread(bytes, 1, sizeof bytes, file);
        REQUIRE(feof(file));
        fclose(file);
    }
    return (slice){bytes + strlen(ARCHIVE_FIRST_LINE), len - strlen(ARCHIVE_FIRST_LINE) - sizeof(digest)};
}

static void add_edited(buf *file, slice real, slice input)
{
    buf items[MOST_ITEMS] = {0};
    size_t count = 0;
    for (uint64_t len = 0; real.len > 0; count++) {
        REQUIRE(count < MOST_ITEMS);
        memcpy(&len, real.data, sizeof len);
        buf_add(&items[count], real.data + sizeof len, be64toh(len));
        real = (slice){real.data + sizeof len + be64toh(len), real.len - sizeof len - be64toh(len)};
    }
    buf framed = {0};
    slice for_frames = {0};
    for (size_t edits = 0; input.len > 0 && edits < MOST_EDITS && !for_frames.data; edits++) {
        size_t which = take_byte(&input) % (count + 1);
        if (which < count)
            take_edit(&input, &items[which]);
        else
            for_frames = input;
    }
    for (size_t i = 0; i < count; i++) {
        buf_add(&framed, &(uint64_t){htobe64(items[i].len)}, sizeof(uint64_t));
        buf_add(&framed, items[i].data, items[i].len);
        buf_free(&items[i]);
    }
    take_edit(&for_frames, &framed);
    buf_add_str(file, ARCHIVE_FIRST_LINE);
    buf_add(file, framed.data, framed.len);
    buf_free(&framed);
    archive_seal(file);
}

static bool show(pawl_val entry, void *a)
{
    return !val_failed(json_text(a, entry));
}

static void read_run(arena *a, pawl_host *host, const char *run)
{
    require_explained(pawl_report(host, run));
    require_explained(pawl_history(host, run, show, a));
    require_explained(pawl_audit(host, run));
    require_explained(pawl_trace(host, run));
    require_explained(pawl_replay(host, run));
    require_explained(pawl_rerun(host, run, 8, NULL));
    require_explained(pawl_retry(host, run, NULL));
    pawl_test_advance(host, 0);
}

/* An import takes effect whole or not at all. */
void fuzz_archive(arena *a, slice input)
{
    pawl_frame *frame = pawl_frame_open();
    buf file = {0};
    add_edited(&file, real_items(a), input);
    pawl_host *host = open_host(a);
    val imported = transfer_import(host, scratch_file(a, "edited.pawl", buf_slice(&file)));
    buf_free(&file);
    require_explained(imported);
    REQUIRE(input.len > 0 || !val_failed(imported));
    pawl_frame *unspoilt = pawl_frame_open();
    REQUIRE((int64_t)val_len(pawl_runs(host, NULL)) == val_int_or(val_get(imported, "runs"), 0));
    if (!val_failed(imported))
        read_run(a, host, val_get_str(imported, "id"));
    pawl_frame_close(unspoilt);
    pawl_close(host);
    pawl_frame_close(frame);
}

static slice without_line_ends(arena *a, slice text)
{
    char *kept = arena_alloc(a, text.len);
    size_t len = 0;
    for (size_t i = 0; i < text.len; i++)
        if (text.data[i] != '\r' && text.data[i] != '\n')
            kept[len++] = text.data[i];
    return (slice){kept, len};
}

/* A signed audit verifies only if no more than its line ends have changed. */
void fuzz_audit(arena *a, slice input)
{
    static arena lasting;
    static val keys, real;
    pawl_frame *frame = pawl_frame_open();
    if (!real) {
        pawl_host *host = tell_story(a);
        keys = val_copy(&lasting, audit_keygen());
        real = val_copy(&lasting, audit_export(host, "r", val_get_str(keys, "secret")));
        pawl_close(host);
    }
    buf text = {0};
    buf_add_str(&text, val_slice(real).data);
    for (size_t edits = 0; input.len > 0 && edits < MOST_EDITS; edits++)
        take_edit(&input, &text);
    val verdict = audit_verify(val_bytes(a, buf_slice(&text)), val_get_str(keys, "public"));
    if (val_failed(verdict))
        REQUIRE(val_failed_as(verdict, "unverified") && !slice_equal(buf_slice(&text), val_slice(real)));
    else
        REQUIRE(slice_equal(without_line_ends(a, buf_slice(&text)), without_line_ends(a, val_slice(real))));
    buf_free(&text);
    pawl_frame_close(frame);
}
