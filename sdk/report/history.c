/* pawl_history: a run's tree of calls, with its notes put into words. */
#include "sdk/report/history.h"

#include "engine/base/frame.h"
#include "engine/shared/requests.h"
#include "engine/value/json.h"
#include "sdk/flow/check.h"
#include "sdk/host/mask.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    const node *node;
    uint32_t depth;
    bool inside_check;
} listed_call;

struct run_history {
    digest chain; /* which covers the run's id too */
    tree tree;
    mask mask;
    buf calls;
};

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

static int compare_positions(const void *a, const void *b)
{
    uint64_t left = ((const listed_call *)a)->node->id, right = ((const listed_call *)b)->node->id;
    return (left > right) - (left < right);
}

static bool list_inside(buf *calls, const node *n, listed_call inner);

static bool list_call(buf *calls, const node *n, listed_call place)
{
    place.node = n;
    return buf_add(calls, &place, sizeof place) &&
           list_inside(calls, n,
                       (listed_call){NULL, place.depth + 1, place.inside_check || n->kind == CALL_CHECK});
}

/* Dropped calls come in among the others, in the order in which they began. False if out of memory. */
static bool list_inside(buf *calls, const node *n, listed_call inner)
{
    buf sorted = {0};
    LIST_EACH(&n->dropped, node, link, one)
        buf_add(&sorted, &(listed_call){one}, sizeof(listed_call));
    listed_call *dropped = BUF_ITEMS(&sorted, listed_call);
    size_t next = 0, count = BUF_COUNT(&sorted, listed_call);
    if (count > 1)
        qsort(dropped, count, sizeof *dropped, compare_positions);
    bool whole = !sorted.failed;
    for (const node *child = node_next_child(n, NULL); whole && (child || next < count);) {
        if (next < count && (!child || dropped[next].node->id < child->id)) {
            whole = list_call(calls, dropped[next++].node, inner);
        } else {
            whole = list_call(calls, child, inner);
            child = node_next_child(n, child);
        }
    }
    buf_free(&sorted);
    return whole && (!n->undo || list_call(calls, n->undo, inner));
}

static val load(run_history *past, pawl_host *h, arena *a, const run_info *info)
{
    tree *t = &past->tree;
    val failure = host_load_history(h, a, info, t, NULL);
    if (failure)
        return failure;
    past->chain = info->chain;
    past->mask = mask_open(h, a, settings_of_start(a, &t->root->begin->record), t);
    if (past->mask.failure)
        return past->mask.failure;
    return list_inside(&past->calls, t->root, (listed_call){0}) ? NULL : val_out_of_memory();
}

run_history *history_open(pawl_host *h, arena *a, const run_info *info, val *failure)
{
    arena records = {0};
    run_history *past = calloc(1, sizeof *past);
    *failure = past ? val_copy(a, load(past, h, &records, info)) : val_out_of_memory();
    arena_free(&records);
    if (!*failure)
        return past;
    history_close(past);
    return NULL;
}

void history_close(run_history *past)
{
    if (!past)
        return;
    mask_close(&past->mask);
    tree_free(&past->tree);
    buf_free(&past->calls);
    free(past);
}

bool history_is_current(const run_history *past, const run_info *info)
{
    return slice_equal(digest_slice(&past->chain), digest_slice(&info->chain));
}

size_t history_count(const run_history *past)
{
    return BUF_COUNT(&past->calls, listed_call);
}

static const listed_call *call_at(const run_history *past, size_t index)
{
    return &BUF_ITEMS(&past->calls, listed_call)[index];
}

size_t history_find(const run_history *past, uint64_t position)
{
    size_t index = 0;
    while (index < history_count(past) && call_at(past, index)->node->id != position)
        index++;
    return index;
}

val history_call(const run_history *past, arena *a, size_t index)
{
    val described = describe(a, call_at(past, index)->node, call_at(past, index)->depth);
    static const char *const masked[] = {"name", "input", "output", "error", "notes"};
    for (size_t i = 0; i < COUNT_OF(masked) && past->mask.screen; i++)
        described =
            val_with(a, described, masked[i], mask_apply(&past->mask, a, val_get(described, masked[i])));
    return a->failed ? val_out_of_memory() : described;
}

bool history_is_inside_check(const run_history *past, size_t index)
{
    return call_at(past, index)->inside_check;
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
    run_history *past = history_open(h, a, &info, &failure);
    bool more = past != NULL;
    for (size_t i = 0; more && i < history_count(past); i++) {
        arena scratch = {0};
        frame f = {&scratch};
        val described = history_call(past, &scratch, i);
        failure = scratch.failed ? val_out_of_memory() : NULL;
        frame_enter(&f);
        more = !failure && visit(described, data);
        frame_leave(&f);
        arena_free(&scratch);
    }
    history_close(past);
    return failure ? failure : val_null();
}
