/* For generated workflows that fail, finish or are cancelled: a retry, and a rerun from every position,
 * either refuses or ends with no undone step counted as done and no `once` step repeated. PAWL_SEEDS sets how
 * many workflows are tried. */
#include "tests/workflow/past.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { USUAL_SEEDS = 60, MOST_EFFECTS = 2048, PLACE_BYTES = 64 };

/* A program is a list of [op] or [op, program]. */
typedef enum {
    PLAIN,
    UNDOABLE,
    ONCE,
    FLAKY,
    ASK,
    SLEEP,
    SCOPE,
    CAUGHT,
    ALWAYS,
    LOCKED,
    FORK,
    RACE,
    LOOP,
    BUDGET,
    CHECKPOINT,
    CHILD,
    TOOLS,
    OP_COUNT
} op;

static struct {
    struct {
        op kind;
        char place[PLACE_BYTES], key[PLACE_BYTES];
        bool undone;
    } effects[MOST_EFFECTS];
    size_t count;
    bool mended;
    const char *fault;
} world;

/* Its result is "#N;", where N is its index among the effects. Every scope returns those that it counts. */
static pawl_val act(pawl_io *io, pawl_val input)
{
    op kind = (op)pawl_get_int(input, "op");
    if (kind == FLAKY && !world.mended)
        return pawl_fail("down", "the service is down");
    if (world.count == MOST_EFFECTS)
        return pawl_fail("full", "too many effects");
    for (size_t i = 0; i < world.count; i++) {
        if (kind == ONCE && strcmp(world.effects[i].place, pawl_get_str(input, "at")) == 0)
            world.fault = "a `once` step ran twice";
        if (strcmp(world.effects[i].key, pawl_idempotency_key(io)) == 0)
            world.fault = "an idempotency key was used twice";
    }
    world.effects[world.count].kind = kind;
    snprintf(world.effects[world.count].place, PLACE_BYTES, "%s", pawl_get_str(input, "at"));
    snprintf(world.effects[world.count].key, PLACE_BYTES, "%s", pawl_idempotency_key(io));
    pawl_bill(io, 1, 0);
    return pawl_strf("#%zu;", world.count++);
}

static pawl_val take_back(pawl_io *io, pawl_val result)
{
    (void)io;
    if (*pawl_as_str(result) != '#')
        return NULL; /* a rerun was given it */
    bool *undone = &world.effects[strtoul(pawl_as_str(result) + 1, NULL, 10)].undone;
    if (*undone)
        world.fault = "a step was undone twice";
    *undone = true;
    return NULL;
}

static const pawl_step_def TAKE_BACK = {.name = "take back", .fn = take_back};
static const pawl_step_def STEPS[] = {[PLAIN] = {.name = "plain", .fn = act},
                                      [UNDOABLE] = {.name = "undoable", .fn = act, .undo = &TAKE_BACK},
                                      [ONCE] = {.name = "once", .fn = act, .once = true},
                                      [FLAKY] = {.name = "flaky", .fn = act}};

static pawl_val interpret(pawl_ctx *c, pawl_val task);

static pawl_val moved(pawl_val task, int64_t index)
{
    return pawl_with(task, "at", pawl_strf("%s.%" PRId64, pawl_get_str(task, "at"), index));
}

static pawl_val joined(pawl_val text, pawl_val more)
{
    const char *added = pawl_kind_of(more) == PAWL_STR ? pawl_as_str(more) : "";
    text = pawl_strf("%s%s", pawl_as_str(text), added);
    for (size_t i = 0; pawl_kind_of(more) == PAWL_LIST && i < pawl_len(more); i++)
        text = joined(text, pawl_at(more, i));
    return text;
}

static pawl_val twice_over(pawl_ctx *c, pawl_val state)
{
    bool is_second = pawl_has(state, "first");
    pawl_val done = interpret(c, moved(state, is_second));
    return is_second ? pawl_halt(c, joined(pawl_get(state, "first"), done)) : pawl_with(state, "first", done);
}

static pawl_val restored_once(pawl_ctx *c, pawl_val task)
{
    bool is_second = pawl_has(task, "restored");
    pawl_val done = interpret(c, moved(task, is_second));
    return is_second ? done
                     : pawl_restore_checkpoint(c, "point", pawl_with(task, "restored", pawl_bool(true)));
}

static pawl_val as_tool(pawl_ctx *c, pawl_val arguments)
{
    return interpret(c, moved(pawl_local(c, "config"), pawl_get_int(arguments, "n")));
}

static pawl_val perform(pawl_ctx *c, op kind, pawl_val task)
{
    pawl_val both = pawl_list((const pawl_val[]){moved(task, 0), moved(task, 1)}, 2);
    const pawl_tool_def tool = {"tool", .parameters = "{}", .workflow = as_tool, .config = task};
    switch (kind) {
    case ASK:
        return pawl_approve(c, "ask", NULL, NULL);
    case SLEEP:
        return pawl_sleep(c, 2000);
    case FORK:
        return pawl_fork(c, "fork", interpret, both, NULL);
    case RACE:
        return pawl_race(c, "race", interpret, both, NULL);
    case LOOP:
        return pawl_loop(c, "loop", twice_over, task);
    case BUDGET:
        return pawl_budget(c, "budget", interpret, task, &(pawl_budget_opts){.cost = 2});
    case CHECKPOINT:
        return pawl_checkpoint(c, "point", restored_once, task, &(pawl_checkpoint_opts){.repeat_once = true});
    case CHILD:
        return pawl_child(c, "main", task, NULL);
    case TOOLS:
        return pawl_llm(c, "llm", &(pawl_llm_opts){.prompt = "go", .tools = &tool, .tool_count = 1});
    case SCOPE:
    case CAUGHT:
    case ALWAYS:
    case LOCKED:
        return pawl_scope(c, "scope", interpret, task,
                          &(pawl_scope_opts){kind == LOCKED ? "lock" : NULL, .always = kind == ALWAYS});
    default:
        return pawl_step(c, &STEPS[kind], pawl_with(task, "op", pawl_int(kind)));
    }
}

/* A task is {"do": a program, "at": its place, which no other has}. */
static pawl_val interpret(pawl_ctx *c, pawl_val task)
{
    pawl_val program = pawl_get(task, "do");
    pawl_val done = pawl_str("");
    for (size_t i = 0; i < pawl_len(program); i++) {
        pawl_val item = pawl_at(program, i);
        op kind = (op)pawl_as_int(pawl_at(item, 0));
        bool was_sound = !pawl_error();
        pawl_val inner =
            pawl_object("do", kind >= SCOPE ? pawl_at(item, 1) : NULL, "at", pawl_get(task, "at"), NULL);
        done = joined(done, perform(c, kind, moved(inner, (int64_t)i)));
        if (kind == CAUGHT && was_sound)
            pawl_catch(c);
    }
    return done;
}

static void setup(pawl_app *app)
{
    pawl_add_step(app, &TAKE_BACK);
    pawl_add_workflow(app, "main", interpret);
}

static unsigned draw(uint64_t *random, unsigned below)
{
    *random = *random * 6364136223846793005U + 1442695040888963407U;
    return (unsigned)(*random >> 33) % below;
}

static pawl_val generate(uint64_t *random, int depth)
{
    static const op leaves[] = {PLAIN, PLAIN, UNDOABLE, UNDOABLE, UNDOABLE, ONCE, FLAKY, ASK, SLEEP, SLEEP};
    pawl_val program = pawl_list(NULL, 0);
    for (unsigned count = 1 + draw(random, 3) + (depth == 0); count > 0; count--) {
        bool nests = draw(random, 6) < 3U - (unsigned)depth;
        op kind = nests ? SCOPE + draw(random, OP_COUNT - SCOPE)
                        : leaves[draw(random, sizeof leaves / sizeof *leaves)];
        pawl_val item = pawl_append(pawl_list(NULL, 0), pawl_int(kind));
        program = pawl_append(program, nests ? pawl_append(item, generate(random, depth + 1)) : item);
    }
    return program;
}

static bool has_ended(pawl_val report)
{
    return strstr("completed failed cancelled", pawl_get_str(report, "status")) != NULL;
}

/* One second at a time, with a restart in each. People grant more budget only once the world is mended. */
static pawl_val drive(pawl_host *host, const char *run, int cancel_at)
{
    for (int second = 0; second < 400 && !has_ended(pawl_report(host, run)); second++) {
        if (second == cancel_at)
            assert_ok(pawl_cancel(host, run, &(pawl_command_opts){.reason = "enough"}));
        pawl_val requests = pawl_requests(host, run);
        if (pawl_len(requests) > 0) {
            bool approve = world.mended || strcmp(pawl_get_str(pawl_at(requests, 0), "name"), "ask") == 0;
            pawl_decide(host, pawl_get_str(pawl_at(requests, 0), "id"), approve ? PAWL_APPROVE : PAWL_REJECT,
                        NULL);
        }
        pawl_test_advance(host, 1000);
        assert_ok(pawl_test_crash(host, 0, NULL));
    }
    return pawl_report(host, run);
}

static pawl_val program_of(uint64_t seed)
{
    uint64_t random = seed * 0x9e3779b97f4a7c15;
    return generate(&random, 0);
}

static pawl_host *play_first(uint64_t seed)
{
    memset(&world, 0, sizeof world);
    pawl_host *host = pawl_test_open(
        setup,
        &(pawl_test_opts){json("{'price': {'input': 0, 'output': 0},"
                               " 'rules': [{'user': 'go', 'call': [{'name': 'tool', 'arguments': {'n': 0}},"
                               "  {'name': 'tool', 'arguments': {'n': 1}}]}, {'say': '{{results}}'}]}")});
    assert_ok(pawl_start(host, "main", pawl_object("do", program_of(seed), "at", pawl_str(""), NULL),
                         &(pawl_start_opts){.id = "r"}));
    assert_true(has_ended(drive(host, "r", seed % 4 == 0 ? 1 + (int)(seed / 4 % 3) : -1)));
    world.mended = true;
    return host;
}

/* NULL if all is well. Effects from `first_own` on are the run's own, so it must count or undo each. */
static const char *fault_in(pawl_host *host, pawl_val report, size_t first_own)
{
    if (!has_ended(report) || strcmp(pawl_get_str(report, "status"), "cancelled") == 0)
        return pawl_json(report);
    pawl_val output = pawl_get(report, "output");
    for (size_t i = 0; i < world.count; i++) {
        bool counted = strstr(pawl_json(output), pawl_as_str(pawl_strf("#%zu;", i))) != NULL;
        if (counted && world.effects[i].undone)
            return "an undone step counts as done";
        if (!counted && i >= first_own && world.effects[i].kind == UNDOABLE && !world.effects[i].undone)
            return "a step stands that the run does not count";
    }
    pawl_val replayed = pawl_replay(host, pawl_get_str(report, "id"));
    return pawl_failed(replayed) ? pawl_failure_message(replayed) : world.fault;
}

typedef struct {
    int refused, completed, failed;
} tally;

/* `position` 0 is a retry. */
static void go_back(uint64_t seed, int64_t position, pawl_val result, tally *t)
{
    pawl_frame *frame = pawl_frame_open();
    pawl_host *host = play_first(seed);
    size_t first_own = position ? world.count : 0;
    pawl_val queued = position ? pawl_rerun(host, "r", position, &(pawl_rerun_opts){.result = result})
                               : pawl_retry(host, "r", NULL);
    const char *fault = NULL;
    if (pawl_failed(queued)) {
        t->refused++;
        bool is_round = result && strstr(pawl_failure_message(queued), "a round takes no result");
        fault = is_round || strcmp(pawl_failure_code(queued), "refused") == 0 ? NULL
                                                                              : pawl_failure_message(queued);
    } else {
        pawl_val report = drive(host, pawl_get_str(queued, "id"), -1);
        bool completed = strcmp(pawl_get_str(report, "status"), "completed") == 0;
        ++*(completed ? &t->completed : &t->failed);
        fault = position == 0 && !completed ? pawl_json(report) : fault_in(host, report, first_own);
    }
    pawl_close(host);
    if (fault)
        print_error("seed %" PRIu64 ", position %" PRId64 " of %s, given %s: %s\n", seed, position,
                    pawl_json(program_of(seed)), pawl_json(result), fault);
    assert_ok(pawl_error());
    pawl_frame_close(frame);
    assert_null(fault);
}

static void going_back_never_counts_an_undone_step_or_repeats_a_once_step(void **state)
{
    (void)state;
    const char *asked = getenv("PAWL_SEEDS");
    uint64_t seeds = asked ? strtoull(asked, NULL, 10) : USUAL_SEEDS;
    tally retries = {0}, reruns = {0};
    for (uint64_t seed = 1; seed <= seeds; seed++) {
        pawl_frame *frame = pawl_frame_open();
        pawl_host *host = play_first(seed);
        int64_t calls = (int64_t)pawl_len(past_calls(host, "r", NULL));
        bool failed = strcmp(pawl_get_str(pawl_report(host, "r"), "status"), "failed") == 0;
        pawl_close(host);
        pawl_frame_close(frame);
        if (failed)
            go_back(seed, 0, NULL, &retries);
        for (int64_t position = 1; position <= calls; position++) {
            go_back(seed, position, NULL, &reruns);
            if (position % 3 == (int64_t)(seed % 3))
                go_back(seed, position, pawl_str("given"), &reruns);
        }
    }
    print_message("retries: %d completed, %d refused; reruns: %d completed, %d failed, %d refused\n",
                  retries.completed, retries.refused, reruns.completed, reruns.failed, reruns.refused);
    /* Refusing everything would satisfy the property too. */
    assert_true(retries.refused > 0 && retries.completed > retries.refused);
    assert_true(reruns.refused > 0 && reruns.completed > reruns.refused / 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(going_back_never_counts_an_undone_step_or_repeats_a_once_step),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
