/* Pawl, through its public API and with its defaults: runs of sequential steps, up to 256 at once. */
#include "bench.h"

#include <stdatomic.h>
#include <string.h>

typedef struct {
    workload work;
    int64_t started;
    int64_t completed;
    _Atomic int64_t bodies_run;
} tally;

/* No two results are alike, so that a store which keeps equal payloads once gains nothing. */
static pawl_val produce(pawl_io *io, pawl_val input)
{
    (void)input;
    tally *t = pawl_state(io);
    return pawl_strf("%0*" PRId64, PAYLOAD_BYTES, ++t->bodies_run);
}

static const pawl_step_def ordinary = {.name = "produce", .fn = produce};
static const pawl_step_def once = {.name = "produce_once", .fn = produce, .once = true};

static pawl_val chain(pawl_ctx *c, pawl_val input)
{
    const pawl_step_def *step = pawl_get_bool(input, "once") ? &once : &ordinary;
    int64_t steps = pawl_get_int(input, "steps");
    size_t bytes = 0;
    for (int64_t i = 0; i < steps; i++)
        bytes += pawl_len(pawl_step(c, step, pawl_int(i)));
    return pawl_int((int64_t)bytes);
}

static void setup(pawl_app *app)
{
    pawl_add_workflow(app, "chain", chain);
}

static bool next_job(pawl_job *job, void *data)
{
    tally *t = data;
    if (t->started == t->work.groups)
        return false;
    t->started++;
    job->input = pawl_object("steps", pawl_int(t->work.per_group), "once", pawl_bool(t->work.once), NULL);
    return true;
}

static void job_settled(void *tag, pawl_val report, void *data)
{
    (void)tag;
    tally *t = data;
    if (strcmp(pawl_get_str(report, "status"), "completed") != 0 ||
        pawl_get_int(report, "output") != t->work.per_group * PAYLOAD_BYTES)
        die("a run went wrong: %s", pawl_json(report));
    t->completed++;
}

static void run_batch(pawl_host *host, tally *t, workload work)
{
    t->work = work;
    t->started = t->completed = 0;
    t->bodies_run = 0;
    pawl_batch_opts batch = {.next = next_job, .settled = job_settled, .data = t, .parallel = 256};
    pawl_val outcome = pawl_batch(host, "chain", &batch);
    if (pawl_failed(outcome))
        die("%s", pawl_failure_message(outcome));
    if (t->completed != work.groups || t->bodies_run != work.groups * work.per_group)
        die("%" PRId64 " runs and %" PRId64 " steps is not what was asked", t->completed,
            (int64_t)t->bodies_run);
}

meter measure_pawl(const char *folder, workload work)
{
    tally t = {0};
    pawl_frame *frame = pawl_frame_open();
    pawl_host *host = pawl_open(setup, &(pawl_open_opts){.store = folder, .state = &t});
    if (!host)
        die("%s", pawl_failure_message(pawl_error()));
    run_batch(host, &t, (workload){.groups = 1, .per_group = 1});

    meter m;
    meter_start(&m);
    run_batch(host, &t, work);
    meter_stop(&m);

    pawl_close(host);
    pawl_frame_close(frame);
    return m;
}
