#include "tests/workflow/past.h"

#include "journal/base/buf.h"

#include <string.h>

typedef struct {
    const char *kind;
    buf text; /* an entry does not outlive its visit */
} gathering;

static bool gather(pawl_val entry, void *data)
{
    gathering *g = data;
    if (strcmp(pawl_get_str(entry, "state"), "dropped") != 0 &&
        (!g->kind || strcmp(pawl_get_str(entry, "kind"), g->kind) == 0))
        buf_printf(&g->text, "%s%s", g->text.len > 0 ? "," : "", pawl_json(entry));
    return true;
}

pawl_val past_calls(pawl_host *host, const char *run, const char *kind)
{
    gathering g = {kind};
    assert_ok(pawl_history(host, run, gather, &g));
    pawl_val calls = pawl_parse(pawl_as_str(pawl_strf("[%s]", buf_slice(&g.text).data)));
    buf_free(&g.text);
    return calls;
}

int64_t past_position(pawl_host *host, const char *run, const char *kind, const char *input)
{
    pawl_val calls = past_calls(host, run, kind);
    for (size_t i = 0; i < pawl_len(calls); i++)
        if (!input || pawl_equal(pawl_get(pawl_at(calls, i), "input"), json(input)))
            return pawl_get_int(pawl_at(calls, i), "position");
    fail_msg("run %s has no such %s among %s", run, kind, pawl_json(calls));
    return 0;
}

pawl_val each_member(pawl_val objects, const char *key)
{
    pawl_val members = pawl_list(NULL, 0);
    for (size_t i = 0; i < pawl_len(objects); i++)
        members = pawl_append(members, pawl_get(pawl_at(objects, i), key));
    return members;
}

pawl_val sole_request(pawl_host *host, const char *run)
{
    pawl_val requests = pawl_requests(host, run);
    if (pawl_len(requests) != 1)
        fail_msg("expected one request: %s", pawl_json(pawl_report(host, run)));
    return pawl_at(requests, 0);
}

pawl_val decide_sole(pawl_host *host, const char *run, bool approve, pawl_val value)
{
    assert_ok(pawl_decide(host, pawl_get_str(sole_request(host, run), "id"),
                          approve ? PAWL_APPROVE : PAWL_REJECT,
                          &(pawl_command_opts){.by = "test", .value = value}));
    return pawl_test_wait(host, run);
}
