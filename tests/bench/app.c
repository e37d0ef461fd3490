/* Pawl's side of compare.py, as peers/app.mjs is the peers'. With $BENCH_REPLIES set to a descriptor, it
 * takes orders from standard input, each a JSON list of a name and arguments, and answers each there with a
 * line. Otherwise it is the `pawl` command line with the benchmark's workflows. */
#include "workflows.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static int replies;
static _Atomic int64_t streamed_bytes;

static void say(const char *key, pawl_val value)
{
    dprintf(replies, "%s\n", pawl_json(pawl_object(key, value, NULL)));
}

/* All processes of a machine share this clock. */
static double now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static pawl_val block(pawl_io *io, pawl_val input)
{
    (void)input;
    say("blocked", pawl_int(bodies_run()));
    while (!pawl_stopping(io))
        sleep(1);
    return pawl_fail("stopped", "it was not killed");
}

static pawl_val blocked(pawl_ctx *c, pawl_val input)
{
    static const pawl_step_def step = {.name = "block", .fn = block};
    chain(c, input);
    return pawl_step(c, &step, NULL);
}

static void observe(const pawl_event *event, void *data)
{
    (void)data;
    if (event->kind == PAWL_EVENT_DELTA)
        streamed_bytes += (int64_t)pawl_len(event->value);
}

static void setup(pawl_app *app)
{
    add_workflows(app);
    pawl_add_workflow(app, "blocked", blocked);
    if (pawl_app_state(app))
        pawl_observe(app, observe, NULL);
}

static int64_t number(pawl_val order, size_t index)
{
    return pawl_as_int(pawl_at(order, index));
}

static const char *parked_id(pawl_val order)
{
    return pawl_as_str(pawl_strf("parked-%" PRId64, number(order, 1)));
}

/* prefix, runs, steps, once? */
static void order_chains(pawl_host *host, pawl_val order)
{
    run_chains(host, pawl_as_str(pawl_at(order, 1)),
               (workload){number(order, 2), number(order, 3), pawl_len(order) > 4});
}

/* runs */
static void order_park(pawl_host *host, pawl_val order)
{
    run_batch(host, &(batch){"parked", "parked", number(order, 1), .status = "waiting", .bodies = 1});
}

/* a parked run's number */
static void order_decide(pawl_host *host, pawl_val order)
{
    pawl_val request = pawl_at(must(pawl_requests(host, parked_id(order))), 0);
    must(pawl_decide(host, pawl_get_str(request, "id"), PAWL_APPROVE,
                     &(pawl_command_opts){.by = "bench", .value = pawl_str("approved")}));
}

/* a parked run's number */
static void order_result(pawl_host *host, pawl_val order)
{
    pawl_val report = must(pawl_wait(host, parked_id(order), &(pawl_wait_opts){.until_end = true}));
    if (!pawl_equal(pawl_get(report, "output"), pawl_str("approved")))
        die("a run went wrong: %s", pawl_json(report));
}

static void order_signal(pawl_host *host, pawl_val order)
{
    order_decide(host, order);
    order_result(host, order);
}

/* rounds */
static void order_agent(pawl_host *host, pawl_val order)
{
    pawl_val rounds = pawl_at(order, 1);
    run_batch(host, &(batch){"agent", "agent", 1, .input = rounds, .status = "completed", .output = rounds,
                             .bodies = number(order, 1)});
}

/* {"file", "turns", "parallel", "rounds", "answer", "streamed": bytes for each turn} */
static void order_turns(pawl_host *host, pawl_val order)
{
    pawl_val how = pawl_at(order, 1);
    int64_t turns = pawl_get_int(how, "turns"), before = streamed_bytes;
    run_batch(host, &(batch){.workflow = PAWL_AGENT,
                             .count = turns,
                             .parallel = (size_t)pawl_get_int(how, "parallel"),
                             .input = pawl_str("What does the manual say about the garden?"),
                             .settings = must(pawl_agent_file(pawl_get_str(how, "file"))),
                             .status = "completed",
                             .output = pawl_get(how, "answer"),
                             .bodies = pawl_get_int(how, "rounds") - 1});
    if (streamed_bytes - before != turns * pawl_get_int(how, "streamed"))
        die("%" PRId64 " bytes were streamed, which is not what the model sent", streamed_bytes - before);
}

/* steps */
static void order_block(pawl_host *host, pawl_val order)
{
    must(pawl_start(host, "blocked", pawl_object("steps", pawl_at(order, 1), NULL), NULL));
}

/* A host takes up by itself what a crash left. */
static void order_resume(pawl_host *host, pawl_val order)
{
    (void)host, (void)order;
}

static void obey(pawl_host *host, pawl_val order)
{
    static const struct {
        const char *name;
        void (*carry_out)(pawl_host *host, pawl_val order);
    } ORDERS[] = {{"chains", order_chains}, {"park", order_park},     {"decide", order_decide},
                  {"result", order_result}, {"signal", order_signal}, {"agent", order_agent},
                  {"turns", order_turns},   {"block", order_block},   {"resume", order_resume}};
    for (size_t i = 0; i < sizeof ORDERS / sizeof ORDERS[0]; i++) {
        if (strcmp(ORDERS[i].name, pawl_as_str(pawl_at(order, 0))) != 0)
            continue;
        pawl_val began = pawl_real(now_ms());
        ORDERS[i].carry_out(host, order);
        pawl_val ended = pawl_real(now_ms());
        must(pawl_error());
        say("done", pawl_object("began", began, "ended", ended, NULL));
        return;
    }
    die("there is no order %s", pawl_json(order));
}

int main(int argc, char **argv)
{
    const char *descriptor = getenv("BENCH_REPLIES");
    if (!descriptor)
        return pawl_main(argc, argv, setup);
    replies = (int)strtol(descriptor, NULL, 10);
    bool guest = argc > 1 && strcmp(argv[1], "guest") == 0; /* which leaves the runs to another process */
    bool observed = argc > 1 && strcmp(argv[1], "observed") == 0;

    pawl_frame *outer = pawl_frame_open();
    pawl_host *host =
        pawl_open(setup, &(pawl_open_opts){.on_demand = guest, .state = observed ? argv : NULL});
    if (!host)
        die("%s", pawl_failure_message(pawl_error()));
    say("done", pawl_null());
    char *line = NULL;
    for (size_t room = 0; getline(&line, &room, stdin) > 0;) {
        pawl_frame *frame = pawl_frame_open();
        obey(host, must(pawl_parse(line)));
        pawl_frame_close(frame);
    }
    free(line);
    pawl_close(host);
    pawl_frame_close(outer);
    return 0;
}
