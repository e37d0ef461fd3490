/* A seed has a storm, in which faults strike, and then a calm, in which every run must end. */
#include "tests/sim/sim.h"

#include "engine/scope/scope.h"
#include "engine/shared/status.h"

#include <stdio.h>

enum { MOST_STORM_MOVES = 500, MOST_CALM_MOVES = 100000, LONGEST_RESIDENT_WAIT_MS = 1000 };

static const int64_t START_MS = 1767225600000;

simulation sim;

/* SplitMix64 */
uint64_t sim_mix(uint64_t *state)
{
    uint64_t bits = *state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

unsigned sim_draw(unsigned below)
{
    return (unsigned)(sim_mix(&sim.random) % below);
}

bool sim_one_in(unsigned n)
{
    return sim_draw(n) == 0;
}

void sim_trace(const char *format, ...)
{
    if (!sim.tracing)
        return;
    va_list args;
    va_start(args, format);
    printf("%9lld  ", (long long)(sim.now_ms - START_MS));
    vprintf(format, args);
    putchar('\n');
    va_end(args);
}

void sim_violated(const char *check, const char *format, ...)
{
    if (*sim.violation)
        return;
    va_list args;
    va_start(args, format);
    size_t used = (size_t)snprintf(sim.violation, sizeof sim.violation, "%s: ", check);
    vsnprintf(sim.violation + used, sizeof sim.violation - used, format, args);
    va_end(args);
    sim_trace("VIOLATED %s", sim.violation);
}

static void strike_owner(event_tally fault, owner *o)
{
    if (o->phase == OWNER_DOWN || o->phase == OWNER_STALLED)
        return;
    sim_trace("owner %d is struck", (int)(o - owners));
    if (fault == FAULT_WRITE_FAILS || fault == FAULT_WRITE_UNKNOWN) {
        o->next_write = fault;
        return;
    }
    if (fault == FAULT_STALL && o->phase != OWNER_PREPARED)
        return;
    tally(fault);
    if (fault == FAULT_STALL)
        o->phase = OWNER_STALLED;
    else if (fault == FAULT_EVICTION)
        owner_evict(o);
    else
        owner_crash(o);
    if (fault == FAULT_CHANGED_BUILD)
        owner_start(o, true);
}

static void strike(event_tally fault)
{
    switch (fault) {
    case FAULT_CANCEL:
        people_cancel();
        return;
    case FAULT_POWER_LOSS:
        for (size_t i = 0; i < OWNERS; i++)
            owner_crash(&owners[i]);
        sim.now_ms += sim_draw(60000);
        break;
    case FAULT_CLOCK_FORWARD:
        sim.now_ms += sim_draw(sim_one_in(4) ? 86400000 : 10000);
        break;
    case FAULT_CLOCK_BACK:
        sim.now_ms -= sim_draw(sim_one_in(4) ? 60000 : 3000);
        sim.clock_went_back = true;
        break;
    default:
        strike_owner(fault, &owners[sim_draw(OWNERS)]);
        return;
    }
    tally(fault);
}

static bool step_an_owner(void)
{
    unsigned first = sim_draw(OWNERS);
    for (unsigned i = 0; i < OWNERS; i++)
        if (owner_step(&owners[(first + i) % OWNERS]))
            return true;
    return false;
}

static bool pass_time(void)
{
    int64_t next_ms = 0;
    for (size_t i = 0; i < OWNERS; i++) {
        const owner *o = &owners[i];
        int64_t own_ms = owner_next_ms(o);
        bool rests = o->phase == OWNER_IDLE && o->performed.count == 0 && !sim.clock_went_back &&
                     (own_ms == 0 || own_ms > sim.now_ms + LONGEST_RESIDENT_WAIT_MS);
        REQUIRE(!rests || pump_is_empty(&o->host.pump), "promise 10, waiting holds nothing",
                "owner %zu keeps a run in memory that has nothing to do", i);
        next_ms = time_earlier(next_ms, own_ms);
    }
    if (next_ms > sim.now_ms)
        sim.now_ms = next_ms;
    return next_ms != 0;
}

/* False if nothing can ever happen again. `polled` says that no owner has written since all last looked. */
static bool move(bool *polled)
{
    owner *chosen = &owners[sim_draw(OWNERS)];
    sim.now_ms += sim_draw(2);
    if (sim_one_in(24))
        owner_come_back(chosen);
    else if (sim_one_in(24))
        owner_poll(chosen);
    if (sim_one_in(48) && people_act())
        *polled = false;
    uint64_t before = sim.digest;
    if (step_an_owner()) {
        *polled &= sim.digest == before;
        return true;
    }
    if (!*polled) {
        for (size_t i = 0; i < OWNERS; i++)
            owner_poll(&owners[i]);
        return *polled = true;
    }
    *polled = false;
    if (chosen->phase != OWNER_IDLE) {
        owner_come_back(chosen);
        return true;
    }
    return sim_one_in(2) ? people_act() || pass_time() : pass_time() || people_act();
}

static const shadow_run *first_unfinished(void)
{
    for (size_t i = 0; i < RUN_COUNT; i++) {
        const shadow_run *r = RUN_AT(i);
        INVARIANT(r);
        if (!status_ended(r->status))
            return r;
    }
    return NULL;
}

/* Each seed has its own few kinds of fault, so that the rarer ones are not always drowned by crashes. */
static void storm(void)
{
    static const char *const ids[] = {"x", "y", "z"};
    unsigned kinds = sim_draw(1U << FAULT_KINDS);
    unsigned rarity = 4 + sim_draw(24);
    size_t runs = 1 + sim_draw(COUNT_OF(ids));
    size_t started = 0;
    bool polled = false;
    sim.stormy = true;
    for (unsigned left = 1 + sim_draw(MOST_STORM_MOVES); left > 0 && !*sim.violation; left--) {
        if (started < runs && (!first_unfinished() || sim_one_in(8))) {
            workload_start(ids[started++]);
            polled = false;
        }
        if (!first_unfinished())
            break;
        event_tally fault = sim_draw(FAULT_KINDS);
        if (kinds >> fault & 1 && sim_one_in(fault == FAULT_CANCEL ? 2 * rarity : rarity)) {
            strike(fault);
            polled = false;
        }
        move(&polled);
    }
    sim.stormy = false;
}

/* Owners that are sound stay as they are: a restart would free what they had wrongly kept. */
static void calm(void)
{
    sim_trace("the faults stop");
    for (size_t i = 0; i < OWNERS; i++) {
        owners[i].next_write = TALLY_COUNT;
        if (owners[i].changed_build)
            owner_crash(&owners[i]);
        owner_come_back(&owners[i]);
    }
    bool polled = false;
    for (unsigned left = MOST_CALM_MOVES; left > 0 && !*sim.violation && first_unfinished(); left--)
        if (!move(&polled))
            break;
    const shadow_run *stuck = first_unfinished();
    if (stuck)
        sim_violated("every run settles", "run %s is still %s", stuck->id, status_name(stuck->status));
}

const char *sim_play(uint64_t seed, bool tracing)
{
    sim = (simulation){seed, seed, .now_ms = START_MS, .tracing = tracing};
    sim.random = sim_mix(&sim.random);
    pawl_frame *values = pawl_frame_open();
    owners_begin_seed();
    storm();
    calm();
    sim.current = NULL;
    if (!*sim.violation)
        verdict_on_all();
    REQUIRE(!pawl_error() && !sim.arena.failed, "the simulator", "%s", pawl_failure_message(pawl_error()));
    owners_end_seed();
    pawl_frame_close(values);
    for (size_t i = 0; i < RUN_COUNT; i++)
        buf_free(&RUN_AT(i)->calls);
    buf_free(&sim.runs);
    map_free(&sim.places);
    map_free(&sim.keys);
    map_free(&sim.requests);
    arena_free(&sim.arena);
    return *sim.violation ? sim.violation : NULL;
}
