/* A workflow's input is its place, such as "x/1a/0b", and what it does there follows from the place and the
 * seed. So the same code is a different program for each seed, and is the same one on replay. */
#include "tests/sim/sim.h"

#include <pawl/agent.h>

enum { DEEPEST = 3, BULK_BYTES = 70000 };

typedef pawl_val (*operation)(pawl_ctx *c, pawl_val at, uint64_t dice);

static pawl_val interpret(pawl_ctx *c, pawl_val at);

static pawl_val beside(pawl_val at, const char *suffix)
{
    return pawl_strf("%s%s", pawl_as_str(at), suffix);
}

static pawl_val both(pawl_val at)
{
    return pawl_list((const pawl_val[]){beside(at, "a"), beside(at, "b")}, 2);
}

/* Every scope returns the receipts of the steps that it counts as done. */
static pawl_val joined(pawl_val text, pawl_val more)
{
    if (pawl_kind_of(more) == PAWL_STR)
        return beside(text, pawl_as_str(more));
    for (size_t i = 0; pawl_kind_of(more) == PAWL_LIST && i < pawl_len(more); i++)
        text = joined(text, pawl_at(more, i));
    return text;
}

/* The changed build gives another input to some of the steps that an earlier build began. */
static bool differs_here(pawl_val at, uint64_t dice)
{
    if (!sim.current || !sim.current->changed_build || dice % 3 == 0 || !place_at(pawl_as_str(at))->begun)
        return false;
    shadow_run *r = shadow_find(pawl_get_str(pawl_current(), "id"));
    REQUIRE(!r->acted, "promise 8, no effect first", "run %s went on before it had replayed", r->id);
    r->mismatched = true;
    return true;
}

/* Some inputs hold a fact, so a fact that was decided again would diverge. */
static pawl_val step(pawl_ctx *c, pawl_val at, uint64_t dice)
{
    static const pawl_step_def *const steps[] = {&PLAIN_STEP, &UNDOABLE_STEP, &UNDOABLE_STEP, &ONCE_STEP,
                                                 &PROBED_STEP};
    int64_t fact = dice % 7 == 0 ? pawl_now(c) : dice % 7 == 1 ? pawl_random(c, 1000000) : 0;
    fact += differs_here(at, dice);
    return pawl_step(c, steps[dice % COUNT_OF(steps)], pawl_object("at", at, "fact", pawl_int(fact), NULL));
}

static pawl_val ask(pawl_ctx *c, pawl_val at, uint64_t dice)
{
    return pawl_approve(c, "ask", at, &(pawl_approve_opts){.timeout_ms = dice % 3 == 0 ? 4000 : 0});
}

static pawl_val doze(pawl_ctx *c, pawl_val at, uint64_t dice)
{
    (void)at;
    return pawl_sleep(c, (int64_t)(dice % 4000));
}

static pawl_val exchange(pawl_ctx *c, pawl_val at, uint64_t dice)
{
    (void)at;
    if (dice % 3 == 0)
        return pawl_send_signal(c, "x", "go", NULL);
    return pawl_receive_signal(c, "go", &(pawl_receive_opts){dice % 4 == 0 ? 3000 : 0});
}

static pawl_val turn_settings(void)
{
    return pawl_object("agent", pawl_object("name", pawl_str("a"), NULL), "session", pawl_str(SESSION), NULL);
}

static pawl_val turn_message(pawl_val at, uint64_t dice)
{
    static const char *const openings[] = {"hello", "use", "use", "guarded", "leak", "taste", "canned"};
    return pawl_strf("%s %s", openings[dice % COUNT_OF(openings)], pawl_as_str(at));
}

static pawl_val turn(pawl_ctx *c, pawl_val at, uint64_t dice)
{
    pawl_child(c, PAWL_AGENT, turn_message(at, dice), &(pawl_child_opts){.settings = turn_settings()});
    return NULL;
}

static pawl_val give_up(pawl_ctx *c, pawl_val bulk)
{
    return pawl_len(bulk) == BULK_BYTES ? pawl_sleep(c, 1) : pawl_fail("planned", "it fails here");
}

/* A failure, or else enough waste to call for a summary. */
static pawl_val upset(pawl_ctx *c, pawl_val at, uint64_t dice)
{
    static const char bulk[BULK_BYTES];
    return pawl_scope(c, "upset", give_up, dice % 8 == 0 ? pawl_bytes(bulk, sizeof bulk) : at, NULL);
}

static pawl_val has_no_opinion(pawl_ctx *c, pawl_val raised)
{
    (void)raised;
    pawl_now(c);
    return NULL;
}

static pawl_val under_approver(pawl_ctx *c, pawl_val at)
{
    pawl_use_approver(c, "listener", has_no_opinion);
    return pawl_child(c, "main", at, NULL);
}

static pawl_val child(pawl_ctx *c, pawl_val at, uint64_t dice)
{
    const pawl_child_opts opts = {.settings = dice % 3 > 0 ? queues_join(NULL, false) : NULL};
    return dice % 2 ? pawl_child(c, "main", at, &opts) : pawl_scope(c, "handled", under_approver, at, NULL);
}

static pawl_val nest(pawl_ctx *c, pawl_val at, uint64_t dice)
{
    bool always = dice % 3 == 0;
    bool was_sound = !pawl_error();
    pawl_val result = pawl_scope(c, always ? "always" : "scope", interpret, at,
                                 &(pawl_scope_opts){dice % 5 == 0 ? "lock" : NULL, .always = always});
    if (was_sound && dice % 2)
        pawl_catch(c);
    return result;
}

static pawl_val fork_both(pawl_ctx *c, pawl_val at, uint64_t dice)
{
    return pawl_fork(c, "fork", interpret, both(at), &(pawl_fork_opts){dice % 4 == 0, dice % 3 == 0});
}

static pawl_val race_both(pawl_ctx *c, pawl_val at, uint64_t dice)
{
    return pawl_race(c, "race", interpret, both(at), &(pawl_fork_opts){dice % 8 == 0});
}

static pawl_val budget(pawl_ctx *c, pawl_val at, uint64_t dice)
{
    return pawl_budget(c, "budget", interpret, at,
                       &(pawl_budget_opts){.cost = 150, .time_ms = dice % 3 == 0 ? 2000 : 0});
}

static pawl_val twice_over(pawl_ctx *c, pawl_val state)
{
    bool is_second = pawl_has(state, "first");
    pawl_val done = interpret(c, beside(pawl_get(state, "at"), is_second ? "b" : "a"));
    return is_second ? pawl_halt(c, joined(pawl_get(state, "first"), done)) : pawl_with(state, "first", done);
}

static pawl_val restored_once(pawl_ctx *c, pawl_val state)
{
    bool is_second = pawl_has(state, "first");
    pawl_val done = interpret(c, beside(pawl_get(state, "at"), is_second ? "b" : "a"));
    return is_second ? done : pawl_restore_checkpoint(c, "point", pawl_with(state, "first", pawl_null()));
}

static pawl_val repeat(pawl_ctx *c, pawl_val at, uint64_t dice)
{
    pawl_val state = pawl_object("at", at, NULL);
    return dice % 2 ? pawl_loop(c, "loop", twice_over, state)
                    : pawl_checkpoint(c, "point", restored_once, state,
                                      &(pawl_checkpoint_opts){.repeat_once = dice % 3 > 0});
}

static pawl_val interpret(pawl_ctx *c, pawl_val at)
{
    static const operation leaves[] = {step, step, step, step, step,     step,     step, step,
                                       step, ask,  ask,  doze, exchange, exchange, turn, upset};
    static const operation nests[] = {nest, nest, fork_both, race_both, budget, child, repeat};
    uint64_t dice = sim.seed;
    unsigned depth = 0;
    for (const char *letter = pawl_as_str(at); *letter; letter++) {
        dice = sim_mix(&dice) + (unsigned char)*letter;
        depth += *letter == '/';
    }
    pawl_val done = pawl_str("");
    for (unsigned i = 0, count = 1 + (unsigned)(sim_mix(&dice) % (depth ? 2 : 3)); i < count; i++) {
        operation op = sim_mix(&dice) % 5 + depth < DEEPEST ? nests[sim_mix(&dice) % COUNT_OF(nests)]
                                                            : leaves[sim_mix(&dice) % COUNT_OF(leaves)];
        done = joined(done, op(c, pawl_strf("%s/%u", pawl_as_str(at), i), sim_mix(&dice)));
    }
    return done;
}

static pawl_val canned(pawl_ctx *c, pawl_val input)
{
    (void)c;
    return strstr(pawl_get_str(input, "message"), "canned") ? pawl_str("It is " SECRET ".") : NULL;
}

static pawl_val taste(pawl_ctx *c, pawl_val input)
{
    pawl_now(c);
    return strstr(pawl_get_str(input, "text"), SOUR) ? pawl_fail("broken", "the check broke") : NULL;
}

static const char MODEL[] =
    "{\"provider\": \"script\", \"price\": {\"input\": 0.1, \"output\": 0.1}, \"max_tokens\": 100, "
    "\"rules\": ["
    "{\"user\": \"^use (.*)\", \"call\": [{\"name\": \"plain\", \"arguments\": {\"at\": \"{{1}}a\"}},"
    "                                     {\"name\": \"once\", \"arguments\": {\"at\": \"{{1}}b\"}}]},"
    "{\"user\": \"^guarded (.*)\", \"call\": {\"name\": \"guarded\", \"arguments\": {\"at\": \"{{1}}\"}}},"
    "{\"user\": \"^leak\", \"say\": \"It is " SECRET ".\"},"
    "{\"user\": \"^taste\", \"say\": \"It is " SOUR ".\"},"
    "{\"say\": \"Very well.\"}]}";

void workload_setup(pawl_app *app)
{
    static const char any[] = "{\"type\": \"object\"}";
    pawl_add_step(app, &UNDO_STEP);
    pawl_add_workflow(app, "main", interpret);
    pawl_set_setting(app, "model", pawl_parse(MODEL));
    pawl_add_tool(app, &(pawl_tool_def){"plain", "Acts.", any, &PLAIN_STEP});
    pawl_add_tool(app, &(pawl_tool_def){"once", "Acts once.", any, &ONCE_STEP});
    pawl_add_tool(app, &(pawl_tool_def){"guarded", "Asks first.", any, &ONCE_STEP, .ask = true});
    pawl_add_handler(app, &(pawl_handler_def){"canned", canned});
    pawl_add_check(app, "taste", PAWL_PRE_RESPONSE, taste);
    pawl_observe(app, shadow_observe, NULL);
}

void workload_start(const char *id)
{
    bool is_turn = sim_one_in(6);
    pawl_val started =
        is_turn ? pawl_start(client, PAWL_AGENT, turn_message(pawl_str(id), sim_mix(&sim.random)),
                             &(pawl_start_opts){id, .settings = queues_join(turn_settings(), true)})
                : pawl_start(client, "main", pawl_str(id),
                             &(pawl_start_opts){id, .settings = queues_join(NULL, true)});
    REQUIRE(!pawl_failed(started), "the simulator", "%s", pawl_failure_message(started));
    shadow_add(id, NULL, is_turn);
}
