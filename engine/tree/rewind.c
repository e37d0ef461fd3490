#include "engine/tree/rewind.h"

#include <string.h>

static void redo(rewinding *w, node *n);
static void redo_failure(rewinding *w, node *n);

static void refuse(rewinding *w, const node *n, const char *why)
{
    if (!w->refusal)
        w->refusal = val_fail(w->arena, "refused", "%s \"%s\" at position %llu %s", CALL_TRAITS[n->kind].name,
                              node_name(w->arena, n), (unsigned long long)n->id, why);
}

static bool is_within(const node *n, const node *outer)
{
    while (n && n != outer)
        n = n->parent;
    return n != NULL;
}

static void check_undo(rewinding *w, const node *undo)
{
    if (undo && !w->repeat_once && (!undo->end || (undo->flags & ENDED_FAILED)))
        refuse(w, undo,
               "did not succeed, so steps that still stand would run again; allow that with --repeat-once");
}

static void check_once(rewinding *w, const node *n)
{
    if (w->repeat_once || is_within(n, w->replaced))
        return;
    check_undo(w, n->undo);
    bool acts = n->kind == CALL_STEP || n->kind == CALL_COMMAND || n->kind == CALL_CHILD;
    if (acts && !n->end)
        refuse(w, n, "is under way or in doubt, so it may take effect twice; allow that with --repeat-once");
    else if ((acts || node_note(n, "given")) && (n->flags & ENDED_ONCE))
        refuse(w, n, "must run only once, and would run again; allow that with --repeat-once");
    LIST_EACH(&n->children, node, link, child)
        check_once(w, child);
}

static void drop(rewinding *w, node *n)
{
    if (n->kind != CALL_UNDO) {
        check_once(w, n);
        if (w->from == 0 || n->id < w->from)
            w->from = n->id;
    }
    w->dropped = val_append(w->arena, w->dropped, val_int(w->arena, (int64_t)n->id));
    node_drop(n);
}

static void drop_after(rewinding *w, node *parent, const node *last_kept)
{
    for (node *later = NULL; (later = node_next_child(parent, last_kept));)
        drop(w, later);
}

static void take_back_undo(rewinding *w, node *n)
{
    node *undo = n->undo;
    val undone = val_get(node_input(w->arena, undo), "calls");
    check_undo(w, undo);
    drop(w, undo);
    for (size_t i = 0; i < val_len(undone); i++) {
        node *step = tree_find(w->tree, (uint64_t)val_int_or(val_at(undone, i), -1));
        if (step && node_counts(step))
            redo(w, step);
    }
}

static node *node_before(const node *n)
{
    return LIST_ITEM(n->link.prev, node, link);
}

static bool follows_gap(const node *n)
{
    const node *before = node_before(n);
    return n->sequence != (before ? before->sequence : 0) + 1;
}

/* Calls that a cancel skipped are made this time, so nothing after them can stay. */
static void drop_after_gap(rewinding *w, node *n)
{
    const node *kept = NULL;
    for (node *child = NULL; (child = node_next_child(n, kept)); kept = child)
        if (follows_gap(child))
            break;
    drop_after(w, n, kept);
}

static void reopen(rewinding *w, node *n)
{
    bool was_cancelled = (n->flags & ENDED_CANCELLED) || node_note(n, "cancel");
    if (n->end || was_cancelled) {
        w->reopened = val_append(w->arena, w->reopened, val_int(w->arena, (int64_t)n->id));
        node_reopen(n);
    }
    if (was_cancelled)
        drop_after_gap(w, n);
    if (n->undo)
        take_back_undo(w, n);
}

/* The last of `n` and its later siblings that does not depend on how `n` ends. A budget's body is followed
 * by its requests for more, and what they were granted before the point of return stays granted. */
static const node *last_independent(rewinding *w, const node *n)
{
    if (n->parent->kind != CALL_BUDGET)
        return n;
    uint64_t last = (uint64_t)val_int_or(val_at(node_note_value(w->arena, n->parent, "granted"), 0), 0);
    for (const node *next = NULL; (next = node_next_child(n->parent, n)); n = next)
        if (next->id > last || (w->target && next->id > w->target->id))
            break;
    return n;
}

/* `n` is going to end differently, so what came after it and depended on it cannot stay. */
static void reopen_path(rewinding *w, node *n)
{
    for (; n; n = n->parent) {
        if (!node_counts(n))
            continue;
        if (n->parent && !CALL_TRAITS[n->kind].parallel)
            drop_after(w, n->parent, last_independent(w, n));
        reopen(w, n);
    }
}

static void redo(rewinding *w, node *n)
{
    for (node *outer = n; outer; outer = outer->parent) {
        if (outer->kind == CALL_UNDO) {
            refuse(w, n, "is part of an undo; go back to a call before it");
            return;
        }
        if (CALL_TRAITS[outer->kind].whole)
            n = outer;
    }
    /* An approval in a tool is for one call of what follows it. */
    node *gate = n->parent && n->parent->kind == CALL_TOOL ? node_before(n) : NULL;
    if (n != w->replaced && gate && gate->kind == CALL_APPROVAL)
        n = gate;
    /* A branch keeps its place among the others, and starts again inside. */
    if (!n->parent || CALL_TRAITS[n->kind].parallel) {
        if (n->undo)
            take_back_undo(w, n);
        drop_after(w, n, NULL);
        reopen_path(w, n);
        return;
    }
    drop_after(w, n->parent, n);
    drop(w, n);
    reopen_path(w, n->parent);
}

static bool is_cause(rewinding *w, const node *child, val failure)
{
    if (!(child->flags & ENDED_FAILED) || (child->flags & ENDED_CLEAN_UP))
        return false;
    val theirs = node_result(w->arena, child);
    const char *message = val_failure_message(theirs);
    return val_failed_as(failure, val_failure_code(theirs)) &&
           strncmp(val_failure_message(failure), message, strlen(message)) == 0;
}

static node *first_failed(const node *n)
{
    LIST_EACH(&n->children, node, link, child)
        if (child->flags & ENDED_FAILED)
            return child;
    return NULL;
}

static node *find_cause(rewinding *w, const node *n)
{
    val failure = node_result(w->arena, n);
    if (n->kind == CALL_BUDGET)
        return first_failed(n);
    for (list_link *link = n->children.last; link; link = link->prev)
        if (is_cause(w, LIST_ITEM(link, node, link), failure))
            return LIST_ITEM(link, node, link);
    return NULL;
}

/* Its code may have been mended since, and then makes the calls that it skipped before it cleaned up. */
static void redo_own_failure(rewinding *w, node *n)
{
    const node *kept = LIST_ITEM(n->children.last, node, link);
    while (kept && (kept->flags & ENDED_CLEAN_UP))
        kept = node_before(kept);
    drop_after(w, n, kept);
    reopen_path(w, n);
}

static void redo_failure(rewinding *w, node *n)
{
    if (n->kind == CALL_FORK || n->kind == CALL_RACE) {
        for (node *branch = NULL; !w->refusal && node_counts(n) && (branch = first_failed(n));)
            redo_failure(w, branch);
        reopen_path(w, n);
        return;
    }
    node *cause = CALL_TRAITS[n->kind].whole ? NULL : find_cause(w, n);
    if (cause)
        redo_failure(w, cause);
    else if (CALL_TRAITS[n->kind].whole || (n->kind == CALL_ROUND && !(n->flags & ENDED_CANCELLED)))
        redo(w, n);
    else
        redo_own_failure(w, n);
}

static bool was_needless(const node *parent, const node *child)
{
    const node *first = node_next_child(parent, NULL);
    if (parent->kind == CALL_BUDGET)
        return child != first;
    if (parent->kind == CALL_RACE)
        LIST_EACH(&parent->children, node, link, branch)
            if (branch->end && !(branch->flags & ENDED_FAILED))
                return true;
    return false;
}

/* Mends one call in an open scope that was cut off by a cancel or is still under way. False if none is. */
static bool mend_one(rewinding *w, node *n)
{
    if (n->undo || node_note(n, "cancel")) {
        reopen_path(w, n);
        return true;
    }
    LIST_EACH(&n->children, node, link, child) {
        if ((child->flags & ENDED_CANCELLED) && !was_needless(n, child))
            redo_failure(w, child);
        else if (!child->end && CALL_TRAITS[child->kind].whole)
            redo(w, child);
        else if (child->end || !mend_one(w, child))
            continue;
        return true;
    }
    return false;
}

static void finish(rewinding *w)
{
    while (!w->refusal && !w->arena->failed && mend_one(w, w->tree->root))
        continue;
    tree_drop_stale_notes(w->tree, w->arena);
    if (w->arena->failed)
        w->refusal = val_out_of_memory();
}

void rewind_to_failure(rewinding *w)
{
    redo_failure(w, w->tree->root);
    finish(w);
}

static bool can_follow(const node *n)
{
    if (CALL_TRAITS[n->kind].parallel)
        return node_counts(n);
    const node *last = LIST_ITEM(n->parent->children.last, node, link);
    return node_counts(n->parent) && (last ? last->id : 0) < n->id;
}

void rewind_to_call(rewinding *w, node *n, bool replace)
{
    INVARIANT(n->parent);
    const node *before = node_before(n);
    for (const node *outer = n; outer->parent; outer = outer->parent) {
        if (outer->kind == CALL_APPROVAL && outer->parent->kind == CALL_BUDGET)
            refuse(w, n, "belongs to a budget's request for more; go back to the call that waited for it");
        if (replace && CALL_TRAITS[outer->parent->kind].whole)
            refuse(w, n, "is inside a call that can only be made again as a whole");
    }
    if (replace && (n->parent->flags & ENDED_CANCELLED) && follows_gap(n))
        refuse(w, n,
               "comes after calls that a cancel skipped, so the run must go further back; give no result");
    w->target = n;
    w->replaced = replace ? n : NULL;
    redo(w, n);
    finish(w);
    if (replace && (!can_follow(n) ||
                    (before && !CALL_TRAITS[n->kind].parallel && (!node_counts(before) || !before->end))))
        refuse(w, n, "comes after a step that was undone, so the run must go further back; give no result");
    if (!replace && (w->from == 0 || n->id < w->from))
        w->from = n->id;
}
