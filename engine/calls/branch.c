#include "engine/calls/branch.h"

#include "journal/base/limits.h"

typedef struct {
    scope_fn fn;
    size_t parallel;
    bool keep_failures;
    node *winner;
} branching;

void branch_wait_for_room(scope *c, size_t parallel)
{
    if (parallel == 0 || parallel > LIMIT_BRANCHES)
        parallel = LIMIT_BRANCHES;
    /* What is on record must replay before anything new happens, so only a check, which gives even an ended
     * branch a scope, holds it back. */
    const node *next = call_next(c);
    if (next && (!next->end || !c->run->checking))
        return;
    while (c->children.count >= (next ? LIMIT_BRANCHES : parallel) ||
           (c->children.count > 0 && c->run->stage->fibers.live_count >= LIMIT_LIVE_SCOPES))
        scope_wait(c, (waiting){WAIT_INNER});
}

static node *spawn_branch(scope *c, const branching *b, val item)
{
    return nest_spawn(c, &(nested){{CALL_BRANCH, c->name, item}, b->fn, .thread = THREAD_COPY});
}

static val fork_all(scope *c, val items)
{
    const branching *b = c->data;
    arena *a = &c->arena;
    for (size_t i = 0; i < val_len(items) && !c->frame.error; i++) {
        branch_wait_for_room(c, b->parallel);
        spawn_branch(c, b, val_at(items, i));
    }
    scope_wait_for_children(c);
    val results = val_list(a, NULL, 0);
    val failure = NULL;
    LIST_EACH(&c->node->children, node, link, n) {
        val result = call_adopt(c, n, a).result;
        results = val_append(a, results, result);
        if (!failure && (b->keep_failures ? failure_unwinds(result) : val_failed(result)))
            failure = result;
    }
    return failure ? failure : results;
}

val branch_fork(scope *c, const char *name, scope_fn fn, val items, size_t parallel, bool keep_failures)
{
    branching b = {fn, parallel, keep_failures};
    return nest_call(c, &(nested){{CALL_FORK, name, items}, fork_all, &b});
}

static void cancel_losers(scope *race)
{
    LIST_EACH(&race->children, scope, child_link, loser)
        scope_cancel_call(race->run, loser->node,
                          val_str(&race->run->batch.arena, "another branch won the race"));
}

/* In the winner's own commit, so that no other branch can succeed as well. */
static void branch_ended(scope *branch, val result)
{
    if (val_failed(result))
        return;
    ((branching *)branch->parent->data)->winner = branch->node;
    cancel_losers(branch->parent);
}

static void start_race(scope *c, branching *b, val items)
{
    for (size_t i = 0; i < val_len(items) && !c->frame.error; i++) {
        if (!b->winner)
            branch_wait_for_room(c, b->parallel);
        if (b->winner && !call_next(c))
            return;
        node *n = spawn_branch(c, b, val_at(items, i));
        if (n && n->waiter)
            n->waiter->ended = branch_ended;
        if (n && n->end && !(n->flags & ENDED_FAILED))
            b->winner = n;
    }
}

static val race_all(scope *c, val items)
{
    branching *b = c->data;
    start_race(c, b, items);
    /* One may have begun while the winner's commit was being written, or have been reopened by a rerun. */
    if (b->winner && !c->node->end) {
        scope_go_live(c);
        cancel_losers(c);
    }
    scope_wait_for_children(c);
    val chosen = NULL;
    LIST_EACH(&c->node->children, node, link, n) {
        val result = call_adopt(c, n, &c->arena).result;
        if (n == b->winner || (!b->winner && !chosen))
            chosen = result;
    }
    return chosen;
}

val branch_race(scope *c, const char *name, scope_fn fn, val items, size_t parallel)
{
    branching b = {fn, parallel};
    return nest_call(c, &(nested){{CALL_RACE, name, items}, race_all, &b});
}
