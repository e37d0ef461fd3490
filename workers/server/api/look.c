/* One run or session. A reply is on record before the checks have read it, and a mask hides only what they
 * have matched. So until a turn has completed, only what its tools did is shown in full. */
#include "engine/value/json.h"
#include "engine/value/utf8.h"
#include "journal/base/limits.h"
#include "sdk/frame.h"
#include "workers/server/api/api.h"

#include <pawl/agent.h>

typedef struct {
    exchange *exchange;
    bool unchecked;
    int64_t check_depth; /* of the check that the walk is inside; INT64_MAX outside any */
    size_t total;
    val found;
} walk;

val api_report(exchange *x, val id)
{
    return val_failed(id) ? id : events_report(x->server->host, val_slice(id).data);
}

val api_run(exchange *x)
{
    return api_report(x, val_get(x->parameters, "id"));
}

static bool is_kind(val call, const char *kind)
{
    return val_is_str(val_get(call, "kind"), kind);
}

/* Every call must pass through here, in order. */
static bool is_withheld(walk *w, val call)
{
    int64_t depth = val_int_or(val_get(call, "depth"), 0);
    if (depth > w->check_depth)
        return w->unchecked;
    w->check_depth = is_kind(call, "check") ? depth : INT64_MAX;
    static const char *const SHOWN[] = {"tool", "command", "step", "approval", "check", "sleep"};
    for (size_t i = 0; i < COUNT_OF(SHOWN); i++)
        if (is_kind(call, SHOWN[i]))
            return false;
    return w->unchecked;
}

static val withhold(val call)
{
    val error = val_get(call, "error");
    call = pawl_with(pawl_with(call, "input", NULL), "output", NULL);
    return pawl_with(pawl_with(call, "error", error ? pawl_with(error, "data", NULL) : NULL), "withheld",
                     pawl_bool(true));
}

static val clip(arena *a, val call)
{
    static const char *const PARTS[] = {"input", "output"};
    val clipped = NULL;
    for (size_t i = 0; i < COUNT_OF(PARTS); i++) {
        val part = val_get(call, PARTS[i]);
        if (!part || val_size(part) <= LIMIT_PAGE_VALUE_BYTES)
            continue;
        slice start = utf8_prefix(val_slice(json_text(a, part)), LIMIT_PAGE_VALUE_BYTES);
        call = val_with(a, call, PARTS[i], val_text(a, start));
        clipped = val_append(a, clipped, val_str(a, PARTS[i]));
    }
    return val_with(a, call, "clipped", clipped);
}

static bool add_to_page(val call, void *data)
{
    walk *w = data;
    arena *a = &w->exchange->arena;
    bool withheld = is_withheld(w, call);
    if (w->total++ >= route_count(w->exchange, "offset") &&
        val_len(w->found) < route_count(w->exchange, "limit"))
        w->found =
            val_append(a, w->found, val_copy(a, clip(frame_arena(), withheld ? withhold(call) : call)));
    return true;
}

static bool find_call(val call, void *data)
{
    walk *w = data;
    bool withheld = is_withheld(w, call);
    if (val_equal(val_get(call, "position"), val_get(w->exchange->parameters, "position")))
        w->found = val_copy(&w->exchange->arena, withheld ? withhold(call) : call);
    return !w->found;
}

static val walk_history(walk *w, bool (*visit)(val call, void *data))
{
    exchange *x = w->exchange;
    run_info info;
    val failure = host_find_run(x->server->host, &x->arena, route_text(x, "id"), &info);
    if (failure)
        return failure;
    w->unchecked = events_await_checks(x->server->host, &x->arena, &info);
    w->check_depth = INT64_MAX;
    val walked = pawl_history(x->server->host, info.id, visit, w);
    return val_failed(walked) ? walked : NULL;
}

val api_history(exchange *x)
{
    walk w = {x, .found = pawl_list(NULL, 0)};
    val failure = walk_history(&w, add_to_page);
    return failure ? failure : pawl_object("calls", w.found, "total", pawl_int((int64_t)w.total), NULL);
}

val api_call(exchange *x)
{
    walk w = {x};
    val failure = walk_history(&w, find_call);
    if (failure || w.found)
        return failure ? failure : w.found;
    return pawl_fail("not_found", "run %s has no call at position %s", route_text(x, "id"),
                     pawl_json(val_get(x->parameters, "position")));
}

val api_audit(exchange *x)
{
    val rows = pawl_audit(x->server->host, route_text(x, "id"));
    return val_failed(rows) ? rows : pawl_object("rows", rows, NULL);
}

val api_trace(exchange *x)
{
    val trace = pawl_trace(x->server->host, route_text(x, "id"));
    if (val_failed(trace) || val_is_str(val_get(trace, "status"), "completed"))
        return trace;
    val told = val_get(trace, "events"), shown = pawl_list(NULL, 0);
    for (size_t i = 0; i < val_len(told); i++) {
        val stage = val_at(told, i);
        if (val_get(stage, "answer"))
            stage = pawl_with(pawl_with(pawl_with(stage, "answer", NULL), "metadata", NULL), "withheld",
                              pawl_bool(true));
        shown = pawl_append(shown, stage);
    }
    return pawl_with(trace, "events", shown);
}

val api_session(exchange *x)
{
    return pawl_session(x->server->host, route_text(x, "name"));
}
