/* A seeded property over every path of a turn, with a crash and an eviction at each position: what the caller
 * is told has each response check's row exactly once, a resumed turn has the audit and the conversation of an
 * uninterrupted one, and the key is in no output. PAWL_SEEDS sets how many seeds are tried. */
#include "tests/workflow/turns.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *name, *message, *opener, *answers, *status;
} path;

static const path PATHS[] = {
    {"handler", "hours", .status = "completed"},
    {"blocked handler", "spill", .status = "completed"},
    {"handler in C", "book", .answers = "[{'approve': 'book'}]", "completed"},
    {"failing handler", "book", .answers = "[{'reject': 'book', 'reason': 'not " KEY "'}]", "failed"},
    {"cancelled handler", "book", .answers = "[{'cancel': 'book', 'reason': 'stop'}]", "cancelled"},
    {"opener", NULL, "welcome", .status = "completed"},
    {"model", "hello", .status = "completed"},
    {"tool", "fetch x", .answers = "[{'approve': 'fetch'}]", "completed"},
    {"blocked tool result", "fetch key", .answers = "[{'approve': 'fetch'}]", "completed"},
    {"blocked model", "leak", .status = "completed"},
    {"blocked remark", "remark", .status = "completed"},
    {"refusal", "you oaf", .status = "completed"},
    {"error", "break", .status = "failed"},
    {"blocked error", "break loudly", .status = "failed"},
    {"cancelled tool", "fetch x", .answers = "[{'cancel': 'fetch', 'reason': 'stop'}]", "cancelled"},
};

enum {
    C_CHECK = 1,
    OUTPUT_GUARD = 2,
    BUDGET = 4,
    NO_SESSION = 8,
    TOOL_CHECKS = 16,
    POLICY = 32,
    FEATURES = 64
};

typedef struct {
    unsigned features;
    char audit[16384], conversation[1024]; /* of the uninterrupted trial */
} trial;

static pawl_val book(pawl_ctx *c, pawl_val input)
{
    if (strcmp(pawl_get_str(input, "message"), "book") != 0)
        return NULL;
    pawl_step(c, &WRITE_UNDOABLE, pawl_str("hold"));
    pawl_approve(c, "book", pawl_null(), NULL);
    return pawl_step(c, &WRITE_ONCE, pawl_str("Booked."));
}

static pawl_val careful(pawl_ctx *c, pawl_val subject)
{
    (void)subject;
    pawl_step(c, &WRITE, pawl_str("looked"));
    return NULL;
}

static void setup(pawl_app *app)
{
    const trial *t = pawl_app_state(app);
    turn_observe(app);
    pawl_add_step(app, &ERASE);
    pawl_add_handler(app, &(pawl_handler_def){.name = "book", .fn = book, .guard_output = true});
    if (t->features & C_CHECK)
        pawl_add_check(app, "careful", PAWL_PRE_RESPONSE, careful);
}

static pawl_val settings_for(const path *p, unsigned features)
{
    pawl_val agent = pawl_strf(
        "{'tools': [{'name': 'fetch', 'command': ['f'], 'directory': '/', 'effect': 'destructive'}],"
        " 'handlers': [{'name': 'hours', 'match': 'hours', 'reply': '9 to 5'}, {'name': 'spill', 'match': "
        "'spill', 'reply': '" KEY "'}],"
        " 'openers': [{'name': 'welcome', 'reply': 'Hello.'}], %s"
        " 'checks': [%s{'name': 'rude', 'hook': 'pre_turn', 'match': 'oaf'}]}",
        features & OUTPUT_GUARD
            ? "'output_guard': {'instructions': 'Be kind.', 'model': {'provider': 'script', "
              "'rules': [{'say': {'allow': true, 'reason': ''}}]}},"
            : "",
        features & TOOL_CHECKS
            ? "{'name': 'm', 'hook': 'pre_model', 'match': 'zzz'}, {'name': 'b', 'hook': 'pre_tool', "
              "'match': 'zzz'}, {'name': 'a', 'hook': 'post_tool', 'match': 'zzz'},"
            : "");
    pawl_val settings =
        turn_settings(pawl_as_str(agent), features & BUDGET ? "{'budget': {'tokens': 1000000}}" : NULL);
    if (features & POLICY)
        settings = pawl_with(settings, "policy", json("[{'request': 'other', 'action': 'reject'}]"));
    if (features & NO_SESSION)
        settings = pawl_with(settings, "session", NULL);
    return pawl_with(settings, "opener", p->opener ? pawl_str(p->opener) : NULL);
}

/* A crash in a `once` step rightly adds the row of whoever resolves it. */
static pawl_val without_circumstances(pawl_val rows)
{
    static const char *const keys[] = {"time", "run", "request", "row"};
    pawl_val kept = pawl_list(NULL, 0);
    for (size_t i = 0; i < pawl_len(rows); i++) {
        pawl_val row = pawl_at(rows, i);
        for (size_t k = 0; k < sizeof keys / sizeof *keys; k++)
            row = pawl_with(row, keys[k], NULL);
        if (strcmp(pawl_get_str(row, "hook"), "resolution") != 0)
            kept = pawl_append(kept, row);
    }
    return kept;
}

static const char *digest_of(const char *text)
{
    unsigned char bytes[32];
    char *hex = pawl_alloc(2 * sizeof bytes + 1);
    crypto_generichash(bytes, sizeof bytes, (const unsigned char *)text, strlen(text), NULL, 0);
    return sodium_bin2hex(hex, 2 * sizeof bytes + 1, bytes, sizeof bytes);
}

static pawl_val check_rows(pawl_val rows, pawl_val report, unsigned features)
{
    static const char *const checks[] = {"credentials", "identity", "internal", "careful"};
    const char *told = strcmp(pawl_get_str(report, "status"), "completed") == 0
                           ? pawl_get_str(report, "output")
                           : pawl_get_str(pawl_get(report, "error"), "message");
    bool blocked = strstr(pawl_json(rows), "\"decision\":\"block\"") != NULL;
    if (blocked != (strcmp(told, REFUSAL) == 0))
        return pawl_fail("rows", "the caller was told \"%s\", with the rows %s", told, pawl_json(rows));
    for (size_t k = 0; k < (features & C_CHECK ? 4U : 3U); k++) {
        size_t count = 0;
        size_t of_told = 0;
        for (size_t i = 0; i < pawl_len(rows); i++) {
            pawl_val row = pawl_at(rows, i);
            if (strcmp(pawl_get_str(row, "hook"), "pre_response") != 0 ||
                strcmp(pawl_get_str(row, "check"), checks[k]) != 0)
                continue;
            count++;
            of_told += strcmp(pawl_get_str(row, "digest"), digest_of(told)) == 0;
        }
        if (count != 1 || (!blocked && of_told != 1))
            return pawl_fail("rows", "\"%s\" has %zu rows, %zu of them for \"%s\"", checks[k], count, of_told,
                             told);
    }
    return NULL;
}

static pawl_val same_as_first(char *first, size_t size, const char *text)
{
    const char *marked = pawl_as_str(pawl_strf("=%s", text));
    assert_true(strlen(marked) < size);
    if (!*first)
        memcpy(first, marked, strlen(marked) + 1);
    return strcmp(first, marked) == 0 ? NULL : pawl_fail("differs", "%s\nis not\n%s", text, first + 1);
}

static pawl_val check(pawl_host *host, pawl_val report, void *state)
{
    trial *t = state;
    const char *id = pawl_get_str(report, "id");
    pawl_val rows = without_circumstances(pawl_audit(host, id));
    const char *leak = strstr(turn_everything(host, id), KEY_TAIL);
    pawl_val failure = leak ? pawl_fail("leak", "%.200s", leak - 100) : check_rows(rows, report, t->features);
    if (!failure)
        failure = same_as_first(t->audit, sizeof t->audit, pawl_json(rows));
    return failure ? failure
                   : same_as_first(t->conversation, sizeof t->conversation, turn_conversation(host));
}

static void try_path(const path *p, uint64_t seed)
{
    static trial t;
    t = (trial){(unsigned)((seed * 0x9e3779b97f4a7c15) >> 40) % FEATURES};
    pawl_frame *frame = pawl_frame_open();
    const pawl_sweep_opts opts = {
        .test = {turn_model(NULL), p->answers ? json(p->answers) : NULL, turn_exec, &t, seed},
        .settings = settings_for(p, t.features),
        .reset = turn_forget,
        .check = check};
    pawl_val swept = pawl_test_sweep(setup, PAWL_AGENT, p->message ? pawl_str(p->message) : NULL, &opts);
    if (pawl_failed(swept))
        fail_msg("path \"%s\", seed %llu, features %u: %s", p->name, (unsigned long long)seed, t.features,
                 pawl_failure_message(swept));
    assert_status(pawl_get(swept, "report"), p->status);
    pawl_frame_close(frame);
}

static void every_path_is_checked_once_whatever_befalls_it(void **state)
{
    (void)state;
    const size_t count = sizeof PATHS / sizeof *PATHS;
    const char *wanted = getenv("PAWL_SEEDS");
    for (uint64_t seed = 0; seed < (wanted ? strtoull(wanted, NULL, 10) : 2 * count); seed++)
        try_path(&PATHS[seed % count], seed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {RIG_TEST(every_path_is_checked_once_whatever_befalls_it)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
