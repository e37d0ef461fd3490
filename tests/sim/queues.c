/* Queues, checked from the notes in which runs take and leave their places. A seed has one limit. */
#include "engine/shared/queues.h"
#include "tests/sim/sim.h"

static int64_t limit(void)
{
    return sim.seed % 4 == 0 ? 2 : 1;
}

static bool roots_are_queued(void)
{
    return sim.seed % 3 == 0;
}

static bool is_a_root(const shadow_run *r)
{
    return r->root == r;
}

val queues_join(val settings, bool is_root)
{
    if (is_root && !roots_are_queued())
        return settings;
    val queue =
        pawl_object("name", pawl_str(is_root ? "roots" : "children"), "limit", pawl_int(limit()), NULL);
    return pawl_with(settings, "queue", queue);
}

static void join_line(shadow_run *r)
{
    for (size_t i = 0; i < RUN_COUNT; i++)
        if (is_a_root(RUN_AT(i)) == is_a_root(r) && RUN_AT(i)->queue.in_line_since)
            tally(SAW_LINE_OF_SEVERAL);
    r->queue.in_line_since = ++sim.line_entries;
}

/* A run reads the line before it commits, so only those count as ahead that were in line before it was. */
static void take_place(shadow_run *r)
{
    int64_t holders = 0, ahead = 0;
    bool started_earlier = true;
    for (size_t i = 0; i < RUN_COUNT; i++) {
        const shadow_run *other = RUN_AT(i);
        started_earlier &= other != r;
        if (is_a_root(other) != is_a_root(r))
            continue;
        holders += other->queue.holding;
        ahead += started_earlier && other->queue.in_line_since &&
                 other->queue.in_line_since < r->queue.in_line_since;
    }
    REQUIRE(holders < limit(), "queues, the limit", "run %s took a place too many", r->id);
    REQUIRE(ahead < limit(), "queues, the order", "run %s took a place out of turn", r->id);
    tally(r->queue.in_line_since ? SAW_PLACE_FROM_LINE : SAW_PLACE_AT_ONCE);
    r->queue = (queue_standing){.holding = true};
}

void queues_note(shadow_run *r, val state)
{
    if (val_is_str(state, "waiting")) {
        join_line(r);
    } else if (val_is_str(state, "holding")) {
        take_place(r);
    } else {
        if (r->queue.in_line_since)
            tally(SAW_LINE_LEFT);
        r->queue = (queue_standing){0};
    }
}

/* The clean-up of a cancelled run needs no place. */
void queues_check_launch(const shadow_run *r)
{
    bool needs_place = r->queue.in_line_since || (is_a_root(r) && roots_are_queued() && !r->cancel_accepted);
    REQUIRE(r->queue.holding || !needs_place, "queues, the limit", "run %s works without a place", r->id);
}

void queues_check_empty(void)
{
    store_row *rows = NULL;
    size_t count = 0;
    store_list_rows(client->store, &(store_reader){&sim.arena}, "queue", 0, &rows, &count);
    for (size_t i = 0; i < count; i++)
        REQUIRE(rows[i].count == QUEUE_EMPTY, "queues, all is given back", "%s is left at %lld", rows[i].key,
                (long long)rows[i].count);
}
