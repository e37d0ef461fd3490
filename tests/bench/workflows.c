#include "workflows.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static _Atomic int64_t bodies;

int64_t bodies_run(void)
{
    return bodies;
}

void die(const char *format, ...)
{
    char *message = NULL;
    va_list args;
    va_start(args, format);
    fprintf(stderr, "bench: %s\n", vasprintf(&message, format, args) < 0 ? format : message);
    va_end(args);
    _Exit(1);
}

pawl_val must(pawl_val result)
{
    if (pawl_failed(result))
        die("%s", pawl_failure_message(result));
    return result;
}

/* No two results are alike, so that a store which keeps equal payloads once gains nothing. */
static pawl_val produce(pawl_io *io, pawl_val input)
{
    (void)io, (void)input;
    char text[PAYLOAD_BYTES], *digit = text + sizeof text;
    memset(text, '0', sizeof text);
    for (int64_t number = ++bodies; number > 0; number /= 10)
        *--digit = (char)('0' + number % 10);
    return pawl_strn(text, sizeof text);
}

/* Random letters, so that a store which compresses gains no more than the peers' do. */
static pawl_val produce_reply(pawl_io *io, pawl_val input)
{
    (void)io, (void)input;
    static const char LETTERS[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    char text[REPLY_BYTES];
    uint64_t state = (uint64_t)++bodies;
    for (size_t i = 0; i < sizeof text; i++) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        text[i] = LETTERS[state >> 58];
    }
    return pawl_strn(text, sizeof text);
}

static const pawl_step_def ordinary = {.name = "produce", .fn = produce};
static const pawl_step_def once = {.name = "produce_once", .fn = produce, .once = true};
static const pawl_step_def reply = {.name = "reply", .fn = produce_reply};

pawl_val chain(pawl_ctx *c, pawl_val input)
{
    const pawl_step_def *step = pawl_has(input, "once") && pawl_get_bool(input, "once") ? &once : &ordinary;
    int64_t steps = pawl_get_int(input, "steps");
    size_t bytes = 0;
    for (int64_t i = 0; i < steps; i++)
        bytes += pawl_len(pawl_step(c, step, pawl_int(i)));
    return pawl_int((int64_t)bytes);
}

static pawl_val parked(pawl_ctx *c, pawl_val input)
{
    pawl_step(c, &ordinary, input);
    return pawl_approve(c, "approval", NULL, NULL);
}

static pawl_val agent(pawl_ctx *c, pawl_val rounds)
{
    pawl_val messages = pawl_list(NULL, 0);
    for (int64_t i = 0; i < pawl_as_int(rounds); i++)
        messages = pawl_append(messages, pawl_step(c, &reply, NULL));
    return pawl_int((int64_t)pawl_len(messages));
}

void add_workflows(pawl_app *app)
{
    pawl_add_workflow(app, "chain", chain);
    pawl_add_workflow(app, "parked", parked);
    pawl_add_workflow(app, "agent", agent);
    pawl_add_tool(app, &(pawl_tool_def){.name = "look",
                                        .description = "Look up a page.",
                                        .parameters = "{\"type\": \"object\", \"required\": [\"page\"],"
                                                      " \"properties\": {\"page\": {\"type\": \"integer\"}}}",
                                        .step = &ordinary});
}

typedef struct {
    const batch *batch;
    int64_t started, settled;
} tally;

static bool next_job(pawl_batch_item *job, void *data)
{
    tally *t = data;
    if (t->started == t->batch->count)
        return false;
    if (t->batch->prefix)
        job->id = pawl_as_str(pawl_strf("%s-%" PRId64, t->batch->prefix, t->started));
    job->input = t->batch->input;
    t->started++;
    return true;
}

static void job_settled(void *tag, pawl_val report, void *data)
{
    (void)tag;
    tally *t = data;
    if (strcmp(pawl_get_str(must(report), "status"), t->batch->status) != 0 ||
        !pawl_equal(pawl_get(report, "output"), t->batch->output))
        die("a run went wrong: %s", pawl_json(report));
    t->settled++;
}

void run_batch(pawl_host *host, const batch *b)
{
    tally t = {b};
    int64_t before = bodies;
    must(pawl_batch(host, b->workflow,
                    &(pawl_batch_opts){.next = next_job,
                                       .settled = job_settled,
                                       .data = &t,
                                       .parallel = b->parallel,
                                       .settings = b->settings}));
    if (t.settled != b->count || bodies - before != b->count * b->bodies)
        die("%" PRId64 " runs and %" PRId64 " steps is not what was asked", t.settled, bodies - before);
}

void run_chains(pawl_host *host, const char *prefix, workload work)
{
    pawl_val input = pawl_object("steps", pawl_int(work.per_group), "once", pawl_bool(work.once), NULL);
    run_batch(host, &(batch){.workflow = "chain",
                             .prefix = prefix,
                             .count = work.groups,
                             .parallel = RUNS_AT_ONCE,
                             .input = input,
                             .status = "completed",
                             .output = pawl_int(work.per_group * PAYLOAD_BYTES),
                             .bodies = work.per_group});
}
