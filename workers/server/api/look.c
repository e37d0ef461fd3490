/* One run or session. A reply is on record before the checks have read it, and a mask hides only what they
 * have matched. So until a turn has completed, only what its tools did is shown in full. */
#include "engine/value/json.h"
#include "engine/value/utf8.h"
#include "journal/base/limits.h"
#include "sdk/value/frame.h"
#include "workers/server/api/api.h"

#include <pawl/agent.h>

typedef struct {
    run_history *history;
    _Atomic(run_history *) *shelf; /* where it is kept for the next page */
    bool unchecked;
} reading;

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

static bool is_withheld(const reading *r, size_t index, val call)
{
    if (history_is_inside_check(r->history, index))
        return r->unchecked;
    static const char *const SHOWN[] = {"tool", "command", "step", "approval", "check", "sleep"};
    for (size_t i = 0; i < COUNT_OF(SHOWN); i++)
        if (is_kind(call, SHOWN[i]))
            return false;
    return r->unchecked;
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

static val begin_reading(exchange *x, reading *r)
{
    server *s = x->server;
    run_info info;
    val failure = host_find_run(s->host, &x->arena, route_text(x, "id"), &info);
    if (failure)
        return failure;
    r->unchecked = events_await_checks(s->host, &x->arena, &info);
    r->shelf = &s->histories[info.number % COUNT_OF(s->histories)];
    r->history = atomic_exchange(r->shelf, NULL);
    if (r->history && history_is_current(r->history, &info))
        return NULL;
    history_close(r->history);
    r->history = history_open(s->host, &x->arena, &info, &failure);
    return failure;
}

static void end_reading(exchange *x, const reading *r)
{
    history_close(atomic_exchange(r->shelf, r->history));
    x->server->histories_idle_ms = 0;
}

static val read_call(exchange *x, const reading *r, size_t index, bool whole)
{
    pawl_frame *scratch = pawl_frame_open();
    if (!scratch)
        return val_out_of_memory();
    val call = history_call(r->history, frame_arena(), index);
    if (!val_failed(call) && is_withheld(r, index, call))
        call = withhold(call);
    call = val_copy(&x->arena, whole || val_failed(call) ? call : clip(frame_arena(), call));
    pawl_frame_close(scratch);
    return call;
}

val api_history(exchange *x)
{
    reading r = {0};
    val failure = begin_reading(x, &r), calls = pawl_list(NULL, 0);
    if (failure)
        return failure;
    size_t total = history_count(r.history), first = route_count(x, "offset"),
           limit = route_count(x, "limit");
    for (size_t i = first; i < total && i - first < limit; i++)
        calls = val_append(&x->arena, calls, read_call(x, &r, i, false));
    end_reading(x, &r);
    return pawl_object("calls", calls, "total", pawl_int((int64_t)total), NULL);
}

val api_call(exchange *x)
{
    reading r = {0};
    val failure = begin_reading(x, &r), position = val_get(x->parameters, "position");
    if (failure)
        return failure;
    size_t index = history_find(r.history, (uint64_t)val_int_or(position, 0));
    val call = index < history_count(r.history) ? read_call(x, &r, index, true) : NULL;
    end_reading(x, &r);
    return call ? call
                : pawl_fail("not_found", "run %s has no call at position %s", route_text(x, "id"),
                            pawl_json(position));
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
