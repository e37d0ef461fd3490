#include "sdk/audit/audit.h"

#include "engine/value/json.h"
#include "sdk/agent/turn/turn.h"
#include "sdk/flow/check.h"

#include <pawl/agent.h>
#include <sodium.h>
#include <string.h>

typedef struct {
    const char *hook;
    val check, decision, reason, handler, digest, details;
    bool deterministic;
} row;

val audit_hex(arena *a, slice bytes)
{
    size_t size = 2 * bytes.len + 1;
    char *text = arena_alloc(a, size);
    return text ? val_str(a, sodium_bin2hex(text, size, (const unsigned char *)bytes.data, bytes.len))
                : val_out_of_memory();
}

static val digest_of(arena *a, val content)
{
    slice text = val_slice(json_text(a, content));
    digest d = hash_digest(&text, 1);
    return audit_hex(a, digest_slice(&d));
}

/* Of the calls in `n` that began before `end`. What a child run did or who sent a signal is not known here.
 */
static bool heard_before(const node *n, uint64_t end)
{
    if (n->id >= end)
        return false;
    if (n->kind == CALL_MODEL || n->kind == CALL_CHILD || n->kind == CALL_RECEIVE || node_note(n, "request"))
        return true;
    LIST_EACH(&n->children, node, link, child)
        if (heard_before(child, end))
            return true;
    return false;
}

static bool asked_a_model_or_person(const node *n)
{
    return heard_before(n, UINT64_MAX);
}

/* The handler's scope is the one that the check is in, or else stands beside the check. */
static bool handler_asked(arena *a, const node *check, val handler)
{
    const char *name = arena_printf(a, HANDLER_SCOPE "%s", val_str_or(handler, ""));
    if (!name || val_is_null(handler))
        return false;
    if (strcmp(node_name(a, check->parent), name) == 0)
        return heard_before(check->parent, check->id);
    const list *const siblings[] = {&check->parent->children, &check->parent->dropped};
    const node *last = NULL;
    for (size_t i = 0; i < COUNT_OF(siblings); i++)
        LIST_EACH(siblings[i], node, link, n)
            if (n->id < check->id && (!last || n->id > last->id) && strcmp(node_name(a, n), name) == 0)
                last = n;
    return last && heard_before(last, check->id);
}

static row check_row(arena *a, const node *n, val result)
{
    val about = node_input(a, n);
    val verdict = check_verdict(a, result);
    return (row){val_str_or(val_at(about, CHECK_HOOK), ""),
                 val_str(a, node_name(a, n)),
                 val_get(verdict, "decision"),
                 val_get(verdict, "reason"),
                 val_at(about, CHECK_HANDLER),
                 audit_hex(a, val_slice(val_at(about, CHECK_DIGEST))),
                 val_object(a, "label", val_get(verdict, "label"), NULL),
                 val_is_true(val_at(about, CHECK_DETERMINISTIC)) && !asked_a_model_or_person(n) &&
                     !handler_asked(a, n, val_at(about, CHECK_HANDLER))};
}

static row policy_row(arena *a, const node *n, val result)
{
    val raised = node_input(a, n);
    val verdict = val_failed(result) ? val_str(a, "failed") : val_get(result, "verdict");
    val reason = val_failed(result)              ? val_str(a, val_failure_message(result))
                 : val_is_str(verdict, "reject") ? val_get(result, "value")
                                                 : NULL;
    return (row){"policy",
                 val_str(a, node_name(a, n)),
                 verdict ? verdict : val_str(a, "pass"),
                 val_kind_of(reason) == VAL_STR ? reason : NULL,
                 .digest = digest_of(a, val_get(raised, "payload")),
                 val_object(a, "name", val_get(raised, "name"), NULL),
                 !asked_a_model_or_person(n)};
}

static row approval_row(arena *a, const node *n, val result)
{
    val decided = node_note_value(a, n, "decision");
    val payload = node_input(a, n);
    const char *state = !val_failed(result)                  ? "approved"
                        : val_failed_as(result, "rejected")  ? "rejected"
                        : val_failed_as(result, "cancelled") ? "withdrawn"
                                                             : "failed";
    val given = decided ? decided : val_failure_data(result);
    bool edited = !val_failed(result) && !val_equal(result, payload);
    return (row){"approval",
                 val_str(a, node_name(a, n)),
                 decided ? val_get(decided, "state") : val_str(a, state),
                 val_get(given, "reason"),
                 .digest = digest_of(a, payload),
                 val_object(a, "request", val_get(decided, "id"), "by", val_get(given, "by"), "value_digest",
                            edited ? digest_of(a, result) : NULL, NULL),
                 !asked_a_model_or_person(n)};
}

static row resolution_row(arena *a, const node *n, val decided)
{
    return (row){"resolution",
                 val_str(a, node_name(a, n)),
                 val_get(decided, "state"),
                 val_get(decided, "reason"),
                 .digest = digest_of(a, node_input(a, n)),
                 val_object(a, "request", val_get(decided, "id"), "by", val_get(decided, "by"), NULL)};
}

static row budget_row(arena *a, const node *n)
{
    val trip = node_input(a, n);
    return (row){"budget",
                 val_get(trip, "budget"),
                 val_str(a, "tripped"),
                 val_strf(a, "%s: %lld of %lld spent, and %lld needed", val_str_or(val_get(trip, "what"), ""),
                          (long long)val_int_or(val_get(trip, "spent"), 0),
                          (long long)val_int_or(val_get(trip, "limit"), 0),
                          (long long)val_int_or(val_get(trip, "need"), 0)),
                 .digest = digest_of(a, trip),
                 .deterministic = true};
}

/* Its hook is NULL if the record gives no row. */
static row row_of(arena *a, const node *n, const store_record *record)
{
    if (record->type == RECORD_BEGIN && n->kind == CALL_APPROVAL && n->parent->kind == CALL_BUDGET)
        return budget_row(a, n);
    if (record->type == RECORD_NOTE && n->kind != CALL_APPROVAL &&
        val_is_str(record_field(a, record->body, NOTE_TAG), "decision"))
        return resolution_row(a, n, record_field(a, record->body, NOTE_VALUE));
    if (record->type != RECORD_END ||
        (n->kind != CALL_APPROVAL && n->kind != CALL_CHECK && n->kind != CALL_APPROVER))
        return (row){0};
    val result = record_field(a, record->body, END_RESULT);
    if (n->kind == CALL_APPROVAL)
        return approval_row(a, n, result);
    if (val_failed_as(result, "cancelled"))
        return (row){0};
    return n->kind == CALL_CHECK ? check_row(a, n, result) : policy_row(a, n, result);
}

val audit_rows(dossier *d)
{
    arena *a = &d->arena;
    val rows = val_list(a, NULL, 0);
    for (size_t i = 0; i < d->history.record_count; i++) {
        const store_record *record = &d->history.records[i];
        bool of_call =
            record->type == RECORD_BEGIN || record->type == RECORD_END || record->type == RECORD_NOTE;
        const node *n =
            of_call ? tree_find(&d->tree, (uint64_t)val_int_or(record_field(a, record->body, 0), -1)) : NULL;
        row r = n && n->parent ? row_of(a, n, record) : (row){0};
        if (!r.hook)
            continue;
        val shown = val_object(
            a, "run", val_str(a, d->info.id), "row", val_int(a, (int64_t)val_len(rows) + 1), "time",
            val_int(a, record->time_ms), "position", val_int(a, (int64_t)n->id), "hook", val_str(a, r.hook),
            "check", r.check, "decision", r.decision, "reason",
            val_or_null(mask_apply(&d->mask, a, r.reason)), "deterministic", val_bool(r.deterministic),
            "handler", val_or_null(r.handler), "digest", r.digest, NULL);
        for (size_t k = 0; k < val_len(r.details); k++)
            shown = val_with(a, shown, val_key_at(r.details, k).data, val_at(r.details, k));
        rows = val_append(a, rows, shown);
    }
    return rows;
}

val dossier_read(pawl_host *h, const char *function, const char *run_id, val (*read)(dossier *d),
                 const void *data)
{
    arena *out = NULL;
    val result = host_enter(h, function, &out);
    if (result)
        return result;
    dossier d = {h, .data = data};
    if (!(result = host_find_run(h, &d.arena, run_id, &d.info)) &&
        !(result = host_load_history(h, &d.arena, &d.info, &d.tree, &d.history))) {
        d.settings = settings_of_start(&d.arena, d.history.records);
        d.mask = mask_open(h, &d.arena, d.settings, &d.tree);
        result = d.mask.failure ? d.mask.failure : read(&d);
    }
    result = d.arena.failed ? val_out_of_memory() : val_copy(out, result);
    mask_close(&d.mask);
    tree_free(&d.tree);
    arena_free(&d.arena);
    return result;
}

pawl_val pawl_audit(pawl_host *h, const char *run_id)
{
    return dossier_read(h, __func__, run_id, audit_rows, NULL);
}
