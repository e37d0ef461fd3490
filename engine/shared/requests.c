#include "engine/shared/requests.h"

#include "engine/tree/record.h"
#include "engine/value/json.h"
#include "engine/value/pack.h"

const char *request_decision_key(arena *a, const char *id)
{
    return arena_printf(a, "decision/%s", id);
}

static const char *pending_key(arena *a, const char *root, const char *id)
{
    return arena_printf(a, PENDING_ROWS "%s/%s", root, id);
}

void request_create(arena *a, const request *q, row_change changes[REQUEST_CHANGES])
{
    const char *id = val_get_str(q->about, "id");
    const char *run = arena_str(a, val_get_str(q->about, "run"));
    slice body = record_body(a, (const val[]){q->about, q->payload}, 2);
    changes[0] = (row_change){ROW_CREATE, .row = {arena_printf(a, REQUEST_ROWS "%s", id), .body = body}, run};
    changes[1] = (row_change){ROW_CREATE, .row = {pending_key(a, val_get_str(q->about, "root"), id)}, run};
}

request request_unpack(arena *a, slice body)
{
    val fields[2] = {0};
    val_unpack_fields(a, body, fields, COUNT_OF(fields));
    return (request){fields[0], fields[1] ? fields[1] : val_null()};
}

val decision_new(arena *a, const char *id, const char *state, const char *by, const char *reason, val value,
                 int64_t now_ms)
{
    return val_object(a, "id", val_str(a, id), "state", val_str(a, state), "decided", val_int(a, now_ms),
                      "by", by ? val_text(a, slice_of(by)) : NULL, "reason",
                      reason ? val_text(a, slice_of(reason)) : NULL, "value",
                      value ? val_bytes(a, record_body(a, &value, 1)) : NULL, NULL);
}

val decision_value(arena *a, val decision)
{
    val packed = val_get(decision, "value");
    val value = packed ? record_field(a, val_slice(packed), 0) : NULL;
    return packed && !value ? val_null() : value;
}

void decision_record(arena *a, const char *run, const char *root, val decision, bool exclusive,
                     row_change changes[REQUEST_CHANGES])
{
    const char *id = val_get_str(decision, "id");
    changes[0] = (row_change){ROW_CREATE,
                              exclusive ? ROW_REQUIRE_VERSION : ROW_ALWAYS,
                              {request_decision_key(a, id), .body = record_body(a, &decision, 1)},
                              arena_str(a, run)};
    changes[1] = (row_change){ROW_DELETE, .row = {pending_key(a, root, id)}};
}

val value_for_report(arena *a, val v)
{
    enum { REPORT_DEPTH = 4 };
    val wrapped = v;
    for (int i = 0; v && i < REPORT_DEPTH; i++)
        wrapped = val_list(a, &wrapped, 1);
    return val_refused(wrapped) ? json_text(a, v) : v;
}

val error_for_report(arena *a, val failure)
{
    if (!val_failed(failure))
        return val_null();
    return val_object(a, "code", val_str(a, val_failure_code(failure)), "message",
                      val_str(a, val_failure_message(failure)), "data",
                      value_for_report(a, val_failure_data(failure)), NULL);
}

val request_view(arena *a, const request *q, val decision)
{
    val about = q->about;
    return val_object(
        a, "id", val_get(about, "id"), "kind", val_get(about, "kind"), "name", val_get(about, "name"),
        "payload", value_for_report(a, q->payload), "run", val_get(about, "run"), "message",
        val_get(about, "message"), "created", val_get(about, "created"), "deadline",
        val_get(about, "deadline"), "schema", val_get(about, "schema"), "idempotency_key",
        val_get(about, "key"), "state", decision ? val_get(decision, "state") : val_str(a, "pending"), "by",
        val_get(decision, "by"), "reason", val_get(decision, "reason"), "value",
        value_for_report(a, decision_value(a, decision)), "decided", val_get(decision, "decided"), NULL);
}
