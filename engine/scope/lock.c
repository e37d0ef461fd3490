#include "engine/scope/lock.h"

#include "engine/scope/thread.h"

#include <string.h>

static bool same_name(const char *a, const char *b)
{
    return a && b && strcmp(a, b) == 0;
}

static bool encloses(const scope *outer, const scope *c)
{
    while (c && c != outer)
        c = c->parent;
    return c != NULL;
}

/* A lock that an enclosing scope holds is no obstacle, but the scopes inside it still take turns. */
static bool is_taken(const scope *c)
{
    LIST_EACH(&c->run->locks, scope, lock_link, holder)
        if ((same_name(holder->lock, c->lock) || same_name(holder->thread_name, c->thread_name)) &&
            !encloses(holder, c) && !holder->node->end)
            return true;
    return false;
}

static const char *thread_tag(scope *c)
{
    const char *tag = arena_printf(&c->arena, "thread:%s", c->thread_name);
    scope_stop_if_troubled(c);
    return tag;
}

static val wait_for_turn(scope *c)
{
    run *r = c->run;
    for (const scope *outer = c->parent; outer; outer = outer->parent)
        if (same_name(outer->thread_name, c->thread_name))
            return val_fail(&c->arena, "invalid",
                            "thread \"%s\" is already open in the enclosing scope \"%s\"", c->thread_name,
                            outer->name);
    scope_go_live(c);
    while (!c->cancelled && is_taken(c)) {
        scope_wait(c, (waiting){WAIT_LOCK});
        if (c->wait.deadlocked)
            return val_fail(&c->arena, "deadlock",
                            "\"%s\" waits for \"%s\", whose holder waits for it in turn", c->name,
                            c->lock ? c->lock : c->thread_name);
    }
    if (c->cancelled)
        return c->cancelled;
    run_note(r, c->node, "locked",
             c->thread_name ? node_note_value(&c->arena, r->tree.root, thread_tag(c)) : NULL);
    scope_stop_if_troubled(c);
    return NULL;
}

val lock_acquire(scope *c)
{
    if (!c->lock && !c->thread_name)
        return NULL;
    val failure = node_note(c->node, "locked") ? NULL : wait_for_turn(c);
    if (failure)
        return failure;
    /* A retry may have reopened several scopes that each held it. */
    while (!c->node->end && is_taken(c) && !c->wait.deadlocked)
        scope_wait(c, (waiting){WAIT_LOCK});
    list_push(&c->run->locks, &c->lock_link);
    if (c->thread_name)
        thread_set_head(c, node_note_value(&c->arena, c->node, "locked"));
    return NULL;
}

void lock_release(scope *c)
{
    run *r = c->run;
    if (!c->lock_link.in)
        return;
    if (c->thread_name)
        run_note_by(r, r->tree.root, thread_tag(c), thread_head(c, &c->arena), c->node);
    list_remove(&c->lock_link);
    scope_wake_waiting(r, WAIT_LOCK, NULL);
}
