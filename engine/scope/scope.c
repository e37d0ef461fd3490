#include "engine/scope/scope.h"

#include "engine/calls/flight.h"

#include <stdlib.h>
#include <string.h>

typedef struct local {
    struct local *next;
    const char *name;
    val value;
} local;

typedef struct deferred {
    struct deferred *next;
    void (*fn)(void *data);
    void *data;
} deferred;

const char *wait_name(wait_kind kind)
{
    static const char *const names[WAIT_KIND_COUNT] = {
        [WAIT_APPROVAL] = "approval", [WAIT_IN_DOUBT] = "in_doubt", [WAIT_BLOCKED] = "blocked",
        [WAIT_SIGNAL] = "signal",     [WAIT_SLEEP] = "sleep",       [WAIT_RETRY] = "retry",
        [WAIT_CHILD] = "child",       [WAIT_BUDGET] = "budget",     [WAIT_SESSION] = "session",
        [WAIT_QUEUE] = "queue"};
    return names[kind];
}

int64_t time_earlier(int64_t a_ms, int64_t b_ms)
{
    return a_ms == 0 || (b_ms != 0 && b_ms < a_ms) ? b_ms : a_ms;
}

static void inherit(scope *c, scope *parent)
{
    c->parent = c->outer = parent;
    c->depth = parent->depth + 1;
    c->shielded = parent->shielded;
    c->undoing = parent->undoing;
    c->in_tool = parent->in_tool;
    c->approvers = parent->approvers;
    c->budget = parent->budget;
    c->thread = parent->thread;
    list_push(&parent->children, &c->child_link);
}

scope *scope_new(run *r, scope *parent, node *n, void (*enter)(void *c))
{
    scope *c = calloc(1, sizeof *c);
    if (c)
        c->fiber = fiber_new(&r->stage->fibers, enter, c);
    if (!c || !c->fiber) {
        free(c);
        run_trouble(r, FATE_DROPPED, NULL);
        return NULL;
    }
    c->run = r;
    c->node = n;
    c->frame = (frame){.arena = &c->arena, .scope = c};
    n->waiter = c;
    if (parent)
        inherit(c, parent);
    else
        r->top = c;
    list_push(&r->runnable, &c->queue_link);
    return c;
}

static void forget_waiter(const scope *c, node *n)
{
    if (n && n->waiter == c)
        n->waiter = NULL;
}

static void scope_free(scope *c)
{
    run *r = c->run;
    for (list_link *link = c->children.last, *before = NULL; link; link = before) {
        before = link->prev;
        scope_free(LIST_ITEM(link, scope, child_link));
    }
    scope_run_deferred(c);
    forget_waiter(c, c->node);
    if (!c->done)
        forget_waiter(c, c->cursor);
    if (r->top == c)
        r->top = NULL;
    list_remove(&c->child_link);
    list_remove(&c->queue_link);
    list_remove(&c->lock_link);
    fiber_free(&r->stage->fibers, c->fiber);
    buf_free(&c->undo);
    arena_free(&c->scratch);
    arena_free(&c->arena);
    free(c);
}

void scope_abandon_all(run *r)
{
    flight_abandon_all(r);
    if (r->top)
        scope_free(r->top);
}

static void resume(scope *c)
{
    stage *s = c->run->stage;
    atomic_store_explicit(&s->resumes, s->resumes + 1, memory_order_relaxed);
    atomic_store_explicit(&s->running, c, memory_order_release);
    frame_enter(&c->frame);
    fiber_resume(c->fiber);
    frame_leave(&c->frame);
    /* Whoever reads its name borrows the pointer for a moment. */
    while (!atomic_exchange(&s->running, NULL))
        continue;
    /* It may have acted on a failure that the next replay would not meet, so nothing of it may be written. */
    if (c->arena.failed || c->scratch.failed || c->undo.failed)
        run_trouble(c->run, FATE_DROPPED, NULL);
    if (c->done) {
        scope_wake(c->parent);
        scope_free(c);
    }
}

void scope_run_ready(run *r)
{
    while (r->fate == FATE_GOING && !r->must_commit) {
        scope *c = r->guard.scope ? r->guard.scope : LIST_POP(&r->runnable, scope, queue_link);
        r->guard.scope = NULL;
        if (c) {
            resume(c);
        } else if (r->replaying && !r->checking) {
            r->replaying = false;
            list_move_all(&r->runnable, &r->at_barrier);
        } else {
            return;
        }
    }
}

void scope_wake(scope *c)
{
    if (!c || c->queue_link.in != &c->run->blocked)
        return;
    run *r = c->run;
    list_remove(&c->queue_link);
    list_push(&r->runnable, &c->queue_link);
    run_make_ready(r);
}

void scope_wake_all(scope *c)
{
    if (!c)
        return;
    scope_wake(c);
    LIST_EACH(&c->children, scope, child_link, child)
        scope_wake_all(child);
}

void scope_wake_waiting(run *r, wait_kind kind, const char *name)
{
    LIST_EACH(&r->blocked, scope, queue_link, c)
        if (c->wait.kind == kind && (!name || strcmp(c->wait.name, name) == 0))
            scope_wake(c);
}

static int by_rank(const void *a, const void *b)
{
    const scope *x = *(scope *const *)a;
    const scope *y = *(scope *const *)b;
    if (x->wait.rank != y->wait.rank)
        return x->wait.rank < y->wait.rank ? -1 : 1;
    return x->node->id < y->node->id ? -1 : 1;
}

int64_t scope_next_due_ms(const run *r)
{
    int64_t due_ms = 0;
    LIST_EACH(&r->blocked, scope, queue_link, c)
        due_ms = time_earlier(due_ms, c->wait.until_ms);
    return due_ms;
}

/* Only the earliest, which then get as far as they can before the next: so a race between waits that all
 * ended while nothing ran has the right winner, however deep in its branch each is. */
void scope_wake_due(run *r, int64_t now_ms)
{
    buf due = {0};
    now_ms = time_earlier(now_ms, scope_next_due_ms(r));
    LIST_EACH(&r->blocked, scope, queue_link, c)
        if (c->wait.until_ms != 0 && c->wait.until_ms <= now_ms && !buf_add(&due, &c, sizeof c))
            scope_wake(c);
    size_t count = BUF_COUNT(&due, scope *);
    if (count > 1)
        qsort(due.data, count, sizeof(scope *), by_rank);
    for (size_t i = 0; i < count; i++)
        scope_wake(BUF_ITEMS(&due, scope *)[i]);
    buf_free(&due);
}

static void spread_cancel(scope *c, const char *reason)
{
    if (!c || c->cancelled)
        return;
    c->cancelled = val_fail(&c->arena, "cancelled", "%s", reason);
    scope_wake(c);
    LIST_EACH(&c->children, scope, child_link, child)
        if (!child->always)
            spread_cancel(child, reason);
}

void scope_cancel_call(run *r, node *n, val reason)
{
    if (n->end || node_note(n, "cancel"))
        return;
    run_note(r, n, "cancel", reason);
    spread_cancel(n->waiter, val_str_or(reason, ""));
}

static void yield_into(scope *c, list *queue)
{
    list_push(queue, &c->queue_link);
    fiber_yield(c->fiber);
}

void scope_wait(scope *c, waiting w)
{
    bool shown = wait_name(w.kind) != NULL;
    c->wait = w;
    c->run->detail_changed |= shown;
    yield_into(c, &c->run->blocked);
    c->run->detail_changed |= shown;
}

void scope_wait_for_children(scope *c)
{
    while (c->children.count > 0)
        scope_wait(c, (waiting){WAIT_INNER});
}

void scope_go_live(scope *c)
{
    /* Only a check runs a scope that has ended. What that one decided live is in its END. */
    if (c->node->end) {
        scope_wait_for_children(c);
        scope_exit(c);
    }
    if (c->run->replaying)
        yield_into(c, &c->run->at_barrier);
}

void scope_commit_now(scope *c)
{
    c->run->must_commit = true;
    yield_into(c, &c->run->runnable);
}

bool scope_commit_guarded(scope *c, batch_mark mark, run_status status)
{
    run *r = c->run;
    r->guard.scope = c;
    r->guard.mark = mark;
    r->guard.status = status;
    r->must_commit = true;
    fiber_yield(c->fiber);
    return r->guard.accepted;
}

static _Noreturn void leave(scope *c)
{
    fiber_yield(c->fiber);
    invariant_broken(__FILE__, __LINE__, "a scope that had left was resumed");
}

void scope_stop_if_troubled(scope *c)
{
    if (c->arena.failed || c->scratch.failed || run_out_of_memory(c->run))
        run_trouble(c->run, FATE_DROPPED, NULL);
    if (c->run->fate != FATE_GOING)
        leave(c);
}

_Noreturn void scope_exit(scope *c)
{
    c->done = true;
    leave(c);
}

val scope_fail(scope *c, val failure)
{
    if (!c->frame.error)
        c->frame.error = val_ordinary(&c->arena, failure);
    return c->frame.error;
}

void scope_defer(scope *c, void (*fn)(void *data), void *data)
{
    deferred *d = ARENA_NEW(&c->arena, deferred);
    if (!d) {
        fn(data);
        scope_stop_if_troubled(c);
        return;
    }
    *d = (deferred){c->deferred, fn, data};
    c->deferred = d;
}

void scope_run_deferred(scope *c)
{
    while (c->deferred) {
        deferred *d = c->deferred;
        c->deferred = d->next;
        d->fn(d->data);
    }
}

static local *find_local(const scope *c, const char *name)
{
    local *l = c->locals;
    while (l && strcmp(l->name, name) != 0)
        l = l->next;
    return l;
}

void scope_set_local(scope *c, const char *name, val value)
{
    local *l = find_local(c, name);
    if (!l) {
        const char *copy = arena_str(&c->arena, name);
        l = copy ? ARENA_NEW(&c->arena, local) : NULL;
        if (!l)
            return;
        *l = (local){c->locals, copy};
        c->locals = l;
    }
    l->value = value ? value : val_null();
}

val scope_local(const scope *c, const char *name, bool inherited)
{
    for (; c; c = inherited ? c->outer : NULL) {
        const local *l = find_local(c, name);
        if (l)
            return l->value;
    }
    return NULL;
}

spend scope_spent_so_far(const scope *c)
{
    spend total = {0};
    for (; c; c = c->parent)
        spend_add(&total, c->spent);
    return total;
}
