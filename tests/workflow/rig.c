#include "tests/workflow/rig.h"

#include "journal/base/buf.h"

#include <pthread.h>
#include <string.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static buf effects_seen;
static pawl_fn main_workflow;
static pawl_host *open_host;
static const char *expected_effects;
static pawl_val (*further_check)(pawl_host *host, pawl_val report, void *state);

void ledger_add(const char *text)
{
    pthread_mutex_lock(&mutex);
    buf_printf(&effects_seen, "%s ", text);
    pthread_mutex_unlock(&mutex);
}

const char *ledger(void)
{
    pthread_mutex_lock(&mutex);
    pawl_val copy = pawl_str(buf_slice(&effects_seen).data);
    pthread_mutex_unlock(&mutex);
    return pawl_as_str(copy);
}

const char *ledger_distinct(void)
{
    const char *kept = " ";
    for (const char *word = ledger(); *word; word += strcspn(word, " ") + 1) {
        const char *padded = pawl_as_str(pawl_strf(" %.*s ", (int)strcspn(word, " "), word));
        if (!strstr(kept, padded))
            kept = pawl_as_str(pawl_strf("%s%s", kept, padded + 1));
    }
    return kept + 1;
}

void ledger_reset(void *state)
{
    (void)state;
    buf_free(&effects_seen);
}

static const char *text_of(pawl_val v)
{
    return pawl_kind_of(v) == PAWL_STR ? pawl_as_str(v) : pawl_json(v);
}

static pawl_val write_down(pawl_io *io, pawl_val input)
{
    (void)io;
    ledger_add(text_of(input));
    return input;
}

static pawl_val erase(pawl_io *io, pawl_val input)
{
    return write_down(io, pawl_strf("-%s", text_of(input)));
}

const pawl_step_def WRITE = {.name = "write", .fn = write_down};
const pawl_step_def WRITE_ONCE = {.name = "write_once", .fn = write_down, .once = true};
const pawl_step_def ERASE = {.name = "erase", .fn = erase};
const pawl_step_def WRITE_UNDOABLE = {.name = "write_undoable", .fn = write_down, .undo = &ERASE};

static void setup_main(pawl_app *app)
{
    pawl_add_step(app, &ERASE);
    pawl_add_workflow(app, "main", main_workflow);
}

pawl_setup_fn setup_for(pawl_fn fn)
{
    main_workflow = fn;
    return setup_main;
}

pawl_host *host_with(pawl_setup_fn setup, const pawl_test_opts *opts)
{
    pawl_close(open_host);
    open_host = pawl_test_open(setup, opts);
    assert_ok(pawl_error());
    return open_host;
}

pawl_host *host_for(pawl_fn fn, const pawl_test_opts *opts)
{
    return host_with(setup_for(fn), opts);
}

pawl_val run_main(pawl_host *host, pawl_val input)
{
    assert_ok(pawl_start(host, "main", input, &(pawl_start_opts){.id = "r"}));
    return pawl_test_wait(host, "r");
}

void begin_main(pawl_host *host, pawl_val input)
{
    assert_ok(pawl_start(host, "main", input, &(pawl_start_opts){.id = "r"}));
    pawl_test_advance(host, 0);
}

const char *waits_now(pawl_host *host)
{
    pawl_test_advance(host, 0);
    pawl_val waits = pawl_get(pawl_report(host, "r"), "waiting");
    const char *text = "";
    for (size_t i = 0; i < pawl_len(waits); i++)
        text = pawl_as_str(pawl_strf("%s%s:%s ", text, pawl_get_str(pawl_at(waits, i), "kind"),
                                     pawl_get_str(pawl_at(waits, i), "name")));
    return text;
}

const char *request_named(pawl_host *host, const char *name)
{
    pawl_val requests = pawl_requests(host, NULL);
    for (size_t i = 0; i < pawl_len(requests); i++)
        if (strcmp(pawl_get_str(pawl_at(requests, i), "name"), name) == 0)
            return pawl_get_str(pawl_at(requests, i), "id");
    fail_msg("no request is named %s: %s", name, pawl_json(requests));
    return "";
}

void approve_named(pawl_host *host, const char *name)
{
    assert_ok(pawl_decide(host, request_named(host, name), PAWL_APPROVE, NULL));
}

const char *message_in(pawl_val report)
{
    return pawl_get_str(pawl_get(report, "error"), "message");
}

static pawl_val check_effects(pawl_host *host, pawl_val report, void *state)
{
    if (expected_effects && strcmp(ledger_distinct(), expected_effects) != 0)
        return pawl_fail("effects", "the effects were \"%s\", and not \"%s\"", ledger(), expected_effects);
    return further_check ? further_check(host, report, state) : NULL;
}

pawl_val sweep_with(pawl_setup_fn setup, pawl_val input, const char *effects, const pawl_sweep_opts *opts)
{
    pawl_sweep_opts all = opts ? *opts : (pawl_sweep_opts){0};
    expected_effects = effects;
    further_check = all.check;
    all.check = check_effects;
    all.reset = all.reset ? all.reset : ledger_reset;
    pawl_val swept = pawl_test_sweep(setup, "main", input, &all);
    assert_ok(swept);
    return pawl_get(swept, "report");
}

pawl_val sweep(pawl_fn fn, const char *answers, const char *effects)
{
    return sweep_with(setup_for(fn), NULL, effects,
                      &(pawl_sweep_opts){.test.answers = answers ? json(answers) : NULL});
}

pawl_val json(const char *text)
{
    char *copy = pawl_alloc(strlen(text) + 1);
    for (size_t i = 0; text[i]; i++)
        copy[i] = (char)(text[i] == '\'' ? '"' : text[i]);
    return pawl_parse(copy);
}

const char *status_text(pawl_val report, const char *expected)
{
    return pawl_has(report, "status") && strcmp(pawl_get_str(report, "status"), expected) == 0
               ? expected
               : pawl_json(report);
}

const char *error_text(pawl_val report, const char *expected)
{
    pawl_val error = pawl_has(report, "error") ? pawl_get(report, "error") : NULL;
    return pawl_has(error, "code") && strcmp(pawl_get_str(error, "code"), expected) == 0 ? expected
                                                                                         : pawl_json(report);
}

const char *mention_text(const char *text, const char *expected)
{
    return strstr(text, expected) ? expected : text;
}

int rig_begin(void **state)
{
    *state = pawl_frame_open();
    return *state ? 0 : -1;
}

int rig_end(void **state)
{
    bool misread = pawl_error() != NULL;
    if (misread)
        print_error("the test misread a value: %s\n", pawl_failure_message(pawl_error()));
    pawl_close(open_host);
    open_host = NULL;
    ledger_reset(NULL);
    pawl_frame_close(*state);
    return misread ? -1 : 0;
}
