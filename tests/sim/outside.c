/* The world that steps act on. It remembers by place, which no two steps share, and knows nothing of calls.
 */
#include "sdk/flow/step.h"
#include "sdk/model/model.h"
#include "tests/sim/sim.h"

place *place_at(const char *at)
{
    place *p = map_get(&sim.places, slice_of(at));
    if (p)
        return p;
    p = ARENA_NEW(&sim.arena, place);
    INVARIANT(p && (p->at = arena_str(&sim.arena, at)) && map_put(&sim.places, slice_of(p->at), p));
    return p;
}

static void check_key(place *p, const char *key)
{
    if (p->key) {
        tally(SAW_STEP_REPEAT);
        REQUIRE(strcmp(p->key, key) == 0, "promise 3, one key a step", "%s ran under two keys", p->at);
        return;
    }
    REQUIRE(!map_get(&sim.keys, slice_of(key)), "promise 3, one step a key", "%s has another's key", p->at);
    INVARIANT((p->key = arena_str(&sim.arena, key)) && map_put(&sim.keys, slice_of(p->key), p));
}

static pawl_val receipt(const place *p)
{
    return pawl_strf("#%s;", p->at);
}

static pawl_val act(pawl_io *io, pawl_val input)
{
    const pawl_step_def *step = io->effect->code;
    place *p = place_at(pawl_get_str(input, "at"));
    sim_trace("step %s runs at %s", step->name, p->at);
    REQUIRE(!p->recorded, "promise 1, a recorded step never runs", "%s ran after its result was stored",
            p->at);
    REQUIRE(!p->barred, "promise 3, once", "%s ran again, and nobody had said that it may", p->at);
    check_key(p, pawl_idempotency_key(io));
    if (step->once)
        tally(SAW_ONCE);
    if (sim_one_in(12)) {
        tally(SAW_STEP_FAIL);
        return pawl_fail("down", "the service is down");
    }
    bool unsure = sim_one_in(12);
    p->barred = step->once;
    p->undoable = step->undo != NULL;
    p->applied |= !unsure || sim_one_in(2);
    pawl_bill(io, 100, 0);
    io->elapsed_ms = sim_one_in(3) ? sim_draw(1500) : 0;
    if (sim_one_in(16)) {
        tally(SAW_STEP_TIMEOUT);
        io->elapsed_ms = (int64_t)2 * STEP_TIMEOUT_MS;
    }
    if (!unsure)
        return receipt(p);
    tally(SAW_STEP_UNSURE);
    return pawl_unsure(io, pawl_fail("cut", "the line was cut"));
}

static pawl_resolution look(pawl_io *io, pawl_val input, pawl_val *result)
{
    (void)io;
    place *p = place_at(pawl_get_str(input, "at"));
    tally(SAW_PROBE);
    if (sim_one_in(4))
        return PAWL_RESOLVE_UNKNOWN;
    *result = receipt(p);
    p->barred = p->applied;
    return p->applied ? PAWL_RESOLVE_DONE : PAWL_RESOLVE_RETRY;
}

static pawl_val take_back(pawl_io *io, pawl_val result)
{
    place *p = place_at(pawl_as_str(pawl_strn(pawl_as_str(result) + 1, pawl_len(result) - 2)));
    REQUIRE(p->applied, "undo", "%s was undone, but never done", p->at);
    check_key(place_at(pawl_as_str(result)), pawl_idempotency_key(io));
    p->undone = true;
    io->elapsed_ms = sim_draw(2) ? sim_draw(1500) : 0;
    return NULL;
}

#define USUAL .fn = act, .retry = {.attempts = 2}, .timeout_ms = STEP_TIMEOUT_MS

const pawl_step_def UNDO_STEP = {"take_back", take_back};
const pawl_step_def PLAIN_STEP = {"plain", USUAL};
const pawl_step_def UNDOABLE_STEP = {"undoable", USUAL, .undo = &UNDO_STEP};
const pawl_step_def ONCE_STEP = {"once", USUAL, .once = true};
const pawl_step_def PROBED_STEP = {"probed", USUAL, .once = true, .probe = look, .undo = &UNDO_STEP};

static int64_t answer_as_model(effect *e)
{
    static const effect_verdict verdicts[] = {EFFECT_MAY_RETRY, EFFECT_FINAL, EFFECT_NEEDS_PERSON};
    verdict_on_conversation(val_get(e->input, "messages"));
    if (!sim_one_in(12))
        return script_answer(e) + (sim_one_in(3) ? sim_draw(1500) : 0);
    tally(SAW_MODEL_FAIL);
    e->verdict = verdicts[sim_draw(COUNT_OF(verdicts))];
    e->result = val_fail(&e->arena, "model", "the server is unwell");
    return 0;
}

int64_t outside_perform(owner *o, effect *e)
{
    if (e->kind == EFFECT_MODEL)
        return answer_as_model(e);
    pawl_io io = {e, &o->host.app};
    step_perform(&io);
    return io.elapsed_ms;
}
