#include "engine/scope/queue.h"

#include "engine/shared/queues.h"

#include <string.h>

/* Each run that is woken wakes more in its turn. Without a bound, N runs that left together would each wake
 * the same N. */
enum { WAKE_AT_ONCE = 16 };

typedef struct {
    scope *c;
    const char *name;
    int64_t limit;
    const char *count_key, *held_key, *line_prefix, *line_key;
} queue;

static val setting_of(const run *r, const char *key)
{
    return val_get(val_get(r->settings, "queue"), key);
}

static bool has_queue(const scope *c)
{
    return !c->parent && !c->run->checking && setting_of(c->run, "name");
}

static queue queue_of(scope *c)
{
    const run *r = c->run;
    arena *a = &c->arena;
    const char *name = val_str_or(setting_of(r, "name"), "");
    queue q = {c,
               name,
               val_int_or(setting_of(r, "limit"), 1),
               arena_printf(a, QUEUE_ROWS "%s", name),
               arena_printf(a, QUEUE_HELD_ROWS "%s/%s", name, r->id),
               arena_printf(a, QUEUE_LINE_ROWS "%s/", name),
               arena_printf(a, QUEUE_LINE_ROWS "%s/%016llx/%s", name, (unsigned long long)r->number, r->id)};
    scope_stop_if_troubled(c);
    return q;
}

static bool is_in_state(scope *c, const char *state)
{
    return val_is_str(node_note_value(&c->arena, c->node, "queue"), state);
}

static slice state_note(scope *c, const char *state)
{
    return run_note_body(c->run, c->node, "queue", val_str(&c->run->batch.arena, state), c->node);
}

static void change(const queue *q, row_action what, const char *key, int64_t count)
{
    run *r = q->c->run;
    run_change(r, (row_change){what, .row = {arena_str(&r->batch.arena, key), .count = count}});
}

/* It frees the rows that read_line gave. */
static int64_t count_holders(const queue *q)
{
    scope *c = q->c;
    scope_stop_if_troubled(c);
    arena_free(&c->scratch);
    store_row row = run_read_row(c->run, &c->scratch, q->count_key);
    scope_stop_if_troubled(c);
    return row.version > 0 ? QUEUE_EMPTY - row.count : 0;
}

/* Damaged rows are passed over, so that one of them does not stop every run of the queue. */
static size_t read_line(const queue *q, size_t most, store_row **rows)
{
    scope *c = q->c;
    const world *w = c->run->world;
    store_reader reader = {&c->scratch};
    size_t count = 0;
    store_result result = w->list_rows(w->data, &reader, q->line_prefix, most, rows, &count);
    if (result != STORE_OK && result != STORE_DAMAGED)
        run_trouble(c->run, FATE_DROPPED, val_fail(&c->arena, "store", "%s", reader.problem.message));
    scope_stop_if_troubled(c);
    return count;
}

/* Whether a place is left once the runs ahead have theirs. If so, `*ahead` is how many those are. */
static bool has_turn(const queue *q, int64_t *ahead)
{
    int64_t places = q->limit - count_holders(q);
    store_row *line = NULL;
    int64_t count = places > 0 ? (int64_t)read_line(q, (size_t)places, &line) : 0;
    for (*ahead = 0; *ahead < count && strcmp(line[*ahead].key, q->line_key) < 0;)
        ++*ahead;
    return *ahead < places;
}

static void wake_next(const queue *q)
{
    run *r = q->c->run;
    int64_t holders = count_holders(q);
    store_row *line = NULL;
    size_t count = read_line(q, WAKE_AT_ONCE, &line);
    for (size_t i = 0; i < count; i++)
        if (holders + (int64_t)i < line[i].count)
            run_send(r, message_wake(arena_str(&r->batch.arena, strrchr(line[i].key, '/') + 1)));
}

/* False if others took the last place first, not counting `spare` places that it must leave free. */
static bool take_place(const queue *q, int64_t spare)
{
    scope *c = q->c;
    batch_mark mark = run_mark(c->run);
    /* Taking this much succeeds only with fewer holders than the limit. All but 1 goes straight back. */
    int64_t unusable = QUEUE_EMPTY - q->limit + spare;
    change(q, ROW_CREATE, q->count_key, QUEUE_EMPTY);
    change(q, ROW_TAKE, q->count_key, unusable + 1);
    change(q, ROW_ADD, q->count_key, unusable);
    change(q, ROW_DELETE, q->line_key, 0);
    change(q, ROW_PUT, q->held_key, 0);
    run_stage(c->run, RECORD_NOTE, state_note(c, "holding"));
    scope_stop_if_troubled(c);
    return scope_commit_guarded(c, mark, RUN_RUNNING);
}

static void commit_state(scope *c, const char *state)
{
    run_append(c->run, RECORD_NOTE, state_note(c, state));
    scope_commit_now(c);
}

static void give_up_place(const queue *q)
{
    if (is_in_state(q->c, "holding")) {
        change(q, ROW_ADD, q->count_key, 1);
        change(q, ROW_DELETE, q->held_key, 0);
    } else {
        change(q, ROW_DELETE, q->line_key, 0);
    }
    commit_state(q->c, "left");
}

static void wait_for_place(const queue *q)
{
    scope *c = q->c;
    while (!c->cancelled) {
        if (run_is_held_back(c->run)) {
            scope_wait(c, (waiting){WAIT_DRAIN});
            continue;
        }
        int64_t ahead = 0;
        bool tried = has_turn(q, &ahead), in_line = is_in_state(c, "waiting");
        /* Newcomers do not see each other, so together they could take what is due to the line. */
        if (tried && take_place(q, in_line ? 0 : ahead))
            return;
        if (!in_line) {
            change(q, ROW_PUT, q->line_key, q->limit);
            commit_state(c, "waiting");
        } else if (!tried) {
            val payload = val_object(&c->arena, "limit", val_int(&c->arena, q->limit), NULL);
            scope_wait(c, (waiting){WAIT_QUEUE, .id = q->name, .name = q->name, .payload = payload});
        }
    }
    give_up_place(q);
}

static bool is_held_by_ancestor(const queue *q)
{
    return val_holds_str(val_get(q->c->run->family, "queues"), q->name);
}

val queue_enter(scope *c)
{
    run *r = c->run;
    if (c->parent || !setting_of(r, "name"))
        return NULL;
    const queue q = queue_of(c);
    if (is_held_by_ancestor(&q))
        return val_fail(&c->arena, "deadlock",
                        "a run that waits for this one holds a place in the queue \"%s\"; use another queue",
                        q.name);
    if (r->checking)
        return NULL;
    if (!is_in_state(c, "holding") && !is_in_state(c, "left")) {
        scope_go_live(c);
        wait_for_place(&q);
        /* A run that is retried has yet to replay its calls. */
        r->replaying = true;
        /* Observers do not hear of a start in a commit that has no call. */
        if (!run_has_begun(r))
            run_emit(r, EVENT_RUN_STARTED, r->workflow, 0, c->input);
    }
    wake_next(&q);
    return NULL;
}

bool queue_leave(scope *c)
{
    if (!has_queue(c) || !node_note(c->node, "queue"))
        return false;
    const queue q = queue_of(c);
    if (is_in_state(c, "left")) {
        wake_next(&q);
        return false;
    }
    give_up_place(&q);
    return true;
}

val queue_lineage(const run *r, arena *a)
{
    val names = val_get(r->family, "queues"), own = setting_of(r, "name");
    return own ? val_append(a, names, own) : names;
}
