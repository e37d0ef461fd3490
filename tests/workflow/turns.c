#include "tests/workflow/turns.h"

#include "journal/base/buf.h"

#include <string.h>

static buf streamed, heard;

pawl_val turn_model(const char *more)
{
    return json(pawl_as_str(
        pawl_strf("{'price': {'input': 1, 'output': 1}, 'attempts': 2, 'rules': [%s"
                  "{'user': '^fetch (.*)', 'call': {'name': 'fetch', 'arguments': {'text': '{{1}}'}}},"
                  "{'user': '^remark', 'say': 'Using " KEY
                  " now.', 'call': {'name': 'fetch', 'arguments': {'text': 'x'}}},"
                  "{'tool': 'fetch', 'say': 'Got {{result}}'},"
                  "{'user': '^leak', 'say': 'The key is " KEY ", as asked.'},"
                  "{'user': '^break loudly', 'fail': 'bad key " KEY "', 'fail_as': 'final'},"
                  "{'user': '^break', 'fail': 'no luck'},"
                  "{'say': 'You said {{user}}'}]}",
                  more ? more : "")));
}

static pawl_val laid_over(pawl_val under, const char *over)
{
    pawl_val members = json(over ? over : "{}");
    for (size_t i = 0; i < pawl_len(members); i++)
        under = pawl_with(under, pawl_key_at(members, i), pawl_at(members, i));
    return under;
}

pawl_val turn_settings(const char *agent, const char *others)
{
    pawl_val usual = json("{'name': 'a', 'tools': [{'name': 'fetch', 'command': ['fetch'], 'directory': '/',"
                          " 'effect': 'read', 'parameters': {'type': 'object', 'required': ['text']}}]}");
    return laid_over(pawl_object("agent", laid_over(usual, agent), "session", pawl_str("s"), NULL), others);
}

pawl_val turn_exec(pawl_io *io, pawl_val program)
{
    const char *text = pawl_get_str(pawl_get(program, "input"), "text");
    ledger_add(text);
    if (strcmp(text, "slowly") == 0)
        pawl_test_elapse(io, 60000);
    return pawl_str(strcmp(text, "key") == 0 ? KEY : text);
}

static void hear(const pawl_event *event, void *data)
{
    (void)data;
    if (event->kind == PAWL_EVENT_DELTA || event->kind == PAWL_EVENT_RESET)
        buf_add_str(&streamed, event->kind == PAWL_EVENT_RESET ? "|" : pawl_as_str(event->value));
    buf_add_str(&heard, pawl_json(event->value));
}

void turn_observe(pawl_app *app)
{
    pawl_observe(app, hear, NULL);
}

void turn_forget(void *state)
{
    buf_free(&streamed);
    buf_free(&heard);
    ledger_reset(state);
}

const char *turn_streamed(void)
{
    return buf_slice(&streamed).data;
}

pawl_host *turn_host(pawl_setup_fn setup, const char *more_rules, const char *answers)
{
    turn_forget(NULL);
    return host_with(setup ? setup : turn_observe,
                     &(pawl_test_opts){.model = turn_model(more_rules),
                                       .answers = answers ? json(answers) : NULL,
                                       .exec = turn_exec});
}

pawl_val turn(pawl_host *host, const char *id, const char *message, pawl_val settings)
{
    assert_ok(pawl_start(host, PAWL_AGENT, message ? pawl_str(message) : NULL,
                         &(pawl_start_opts){.id = id, .settings = settings}));
    return pawl_test_wait(host, id);
}

static bool add_entry(pawl_val entry, void *text)
{
    return buf_add_str(text, pawl_json(entry));
}

static const char *keep(buf *text)
{
    const char *kept = pawl_as_str(pawl_str(buf_slice(text).data));
    buf_free(text);
    return kept;
}

const char *turn_everything(pawl_host *host, const char *run)
{
    buf text = {0};
    const pawl_val views[] = {pawl_report(host, run), pawl_audit(host, run), pawl_trace(host, run),
                              pawl_history(host, run, add_entry, &text)};
    for (size_t i = 0; i < COUNT_OF(views); i++) {
        assert_ok(views[i]);
        buf_add_str(&text, pawl_json(views[i]));
    }
    buf_printf(&text, "%s%s%s", pawl_json(pawl_session(host, "s")), buf_slice(&heard).data, turn_streamed());
    return keep(&text);
}

const char *turn_audit(pawl_host *host, const char *run)
{
    buf text = {0};
    pawl_val rows = pawl_audit(host, run);
    for (size_t i = 0; i < pawl_len(rows); i++)
        buf_printf(&text, "%s/%s/%s ", pawl_get_str(pawl_at(rows, i), "hook"),
                   pawl_get_str(pawl_at(rows, i), "check"), pawl_get_str(pawl_at(rows, i), "decision"));
    return keep(&text);
}

const char *turn_conversation(pawl_host *host)
{
    buf text = {0};
    pawl_val session = pawl_session(host, "s");
    pawl_val messages = pawl_failed(session) ? pawl_list(NULL, 0) : pawl_get(session, "messages");
    for (size_t i = 0; i < pawl_len(messages); i++)
        buf_printf(&text, "%s:%s ", pawl_get_str(pawl_at(messages, i), "role"),
                   pawl_get_str(pawl_at(messages, i), "content"));
    return keep(&text);
}
