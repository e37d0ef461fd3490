/* pawl_history: a run's tree of calls, with its notes put into words. */
#include "engine/frame.h"
#include "engine/run/requests.h"
#include "engine/value/json.h"
#include "sdk/audit/mask.h"
#include "sdk/flow/check.h"

#include <string.h>

typedef struct {
    bool (*visit)(pawl_val entry, void *data);
    void *data;
    val failure;
    mask mask;
} visitor;

static val tell_attempt(arena *a, val note)
{
    const char *state = val_get_str(note, "state");
    long long number = val_int_or(val_get(note, "number"), 0);
    val error = val_get(note, "error");
    if (strcmp(state, "started") == 0)
        return number > 1 ? val_strf(a, "attempt %lld started", number) : NULL;
    if (strcmp(state, "ready") == 0)
        return NULL;
    const char *what = strcmp(state, "in_doubt") == 0 ? "is in doubt"
                       : strcmp(state, "lost") != 0   ? "failed"
                       : error                        ? "was lost"
                                                      : "was stopped";
    return val_strf(a, "attempt %lld %s%s%s", number, what, error ? ": " : "", val_failure_message(error));
}

static val tell_decision(arena *a, val note)
{
    const char *by = val_get_str(note, "by");
    const char *reason = val_get_str(note, "reason");
    val value = decision_value(a, note);
    return val_strf(a, "%s%s%s%s%s%s%s", val_get_str(note, "state"), *by ? " by " : "", by,
                    value ? " with " : "", value ? json_excerpt(a, value) : "", *reason ? ": " : "", reason);
}

/* NULL for the notes that only the engine needs. */
static val tell(arena *a, const entry *note)
{
    if (note->record.type == RECORD_END) {
        val result = record_field(a, note->record.body, END_RESULT);
        return val_strf(a, "was taken up again after it %s%s", val_failed(result) ? "failed: " : "ended",
                        val_failure_message(result));
    }
    val value = record_field(a, note->record.body, NOTE_VALUE);
    if (strcmp(note->tag, "attempt") == 0)
        return tell_attempt(a, value);
    if (strcmp(note->tag, "decision") == 0)
        return tell_decision(a, value);
    if (strcmp(note->tag, "request") == 0)
        return val_strf(a, "asked as request %s", val_get_str(value, "id"));
    if (strcmp(note->tag, "cancel") == 0)
        return val_strf(a, "cancelled: %s", val_str_or(value, ""));
    if (strcmp(note->tag, "given") == 0)
        return val_str(a, "its result was given, and it did not run");
    if (strcmp(note->tag, "child") == 0)
        return val_strf(a, "started run %s", val_str_or(value, ""));
    return NULL;
}

static val tell_all(arena *a, const node *n)
{
    val notes = val_list(a, NULL, 0);
    LIST_EACH(&n->notes, entry, link, note) {
        val text = tell(a, note);
        if (text)
            notes = val_append(a, notes,
                               val_object(a, "kind", val_str(a, *note->tag ? note->tag : "retry"), "time",
                                          val_int(a, note->record.time_ms), "text", text, NULL));
    }
    return notes;
}

static const char *state_of(const node *n)
{
    if (!node_counts(n))
        return "dropped";
    return !n->end                      ? "open"
           : n->flags & ENDED_CANCELLED ? "cancelled"
           : n->flags & ENDED_FAILED    ? "failed"
                                        : "done";
}

static val input_of(arena *a, const node *n)
{
    val input = n->kind == CALL_UNDO ? val_null() : node_input(a, n);
    return n->kind == CALL_CHECK ? val_at(input, CHECK_HOOK) : value_for_report(a, input);
}

static val describe(arena *a, const node *n, int64_t depth)
{
    val result = n->end ? node_result(a, n) : NULL;
    val error = val_failed(result) ? val_object(a, "code", val_str(a, val_failure_code(result)), "message",
                                                val_str(a, val_failure_message(result)), "data",
                                                value_for_report(a, val_failure_data(result)), NULL)
                                   : NULL;
    spend spent = node_spent(a, n);
    return val_object(a, "position", val_int(a, (int64_t)n->id), "depth", val_int(a, depth), "kind",
                      val_str(a, CALL_TRAITS[n->kind].name), "name", val_str(a, node_name(a, n)), "input",
                      input_of(a, n), "started", val_int(a, n->begin->record.time_ms), "state",
                      val_str(a, state_of(n)), "output", error ? NULL : value_for_report(a, result), "error",
                      error, "ended", n->end ? val_int(a, n->end->record.time_ms) : NULL, "cost",
                      val_int(a, spent.cost), "tokens", val_int(a, spend_tokens(spent)), "notes",
                      tell_all(a, n), NULL);
}

static bool walk_inside(visitor *v, const node *n, int64_t depth);

static bool walk(visitor *v, const node *n, int64_t depth)
{
    arena a = {0};
    frame f = {&a};
    val described = describe(&a, n, depth);
    static const char *const masked[] = {"name", "input", "output", "error", "notes"};
    for (size_t i = 0; i < COUNT_OF(masked); i++)
        described =
            val_with(&a, described, masked[i], mask_apply(&v->mask, &a, val_get(described, masked[i])));
    if (a.failed)
        v->failure = val_out_of_memory();
    frame_enter(&f);
    bool more = !a.failed && v->visit(described, v->data);
    frame_leave(&f);
    arena_free(&a);
    return more && walk_inside(v, n, depth + 1);
}

/* Dropped calls come in among the others, in the order in which they began. */
static bool walk_inside(visitor *v, const node *n, int64_t depth)
{
    const node *child = node_next_child(n, NULL);
    for (uint64_t last = 0;;) {
        const node *next = child;
        LIST_EACH(&n->dropped, node, link, dropped)
            if (dropped->id > last && (!next || dropped->id < next->id))
                next = dropped;
        if (!next)
            return !n->undo || walk(v, n->undo, depth);
        if (!walk(v, next, depth))
            return false;
        last = next->id;
        if (next == child)
            child = node_next_child(n, child);
    }
}

pawl_val pawl_history(pawl_host *h, const char *run_id, bool (*visit)(pawl_val entry, void *data), void *data)
{
    arena *a = NULL;
    run_info info;
    val failure = host_enter(h, __func__, &a);
    if (failure || (failure = host_find_run(h, a, run_id, &info)))
        return failure;
    if (!visit)
        return val_fail(a, "invalid", "pawl_history needs a function to call");
    arena records = {0};
    tree t = {0};
    visitor v = {visit, data, val_copy(a, host_load_history(h, &records, &info, &t, NULL))};
    if (!v.failure) {
        v.mask = mask_open(h, &records, settings_of_start(&records, &t.root->begin->record), &t);
        v.failure = val_copy(a, v.mask.failure);
    }
    arena_free(&records);
    if (!v.failure)
        walk_inside(&v, t.root, 0);
    mask_close(&v.mask);
    tree_free(&t);
    return v.failure ? v.failure : val_null();
}
