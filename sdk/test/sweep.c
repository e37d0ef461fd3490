#include "engine/base/frame.h"
#include "engine/value/json.h"
#include "sdk/test/kit.h"
#include "sdk/value/frame.h"
#include "sdk/value/reserved.h"

typedef struct {
    pawl_setup_fn setup;
    const char *workflow;
    val input;
    pawl_sweep_opts opts;
    val undisturbed; /* its report */
    uint64_t positions;
} sweep;

static val compare(arena *a, const sweep *s, val report)
{
    val error = val_get(report, "error");
    val expected = s->undisturbed;
    if (!val_equal(val_get(report, "status"), val_get(expected, "status")) ||
        !val_equal(val_get(error, "code"), val_get(val_get(expected, "error"), "code")))
        return val_fail(a, "sweep", "the run is %s, and not %s: %s",
                        val_str_or(val_get(report, "status"), ""),
                        val_str_or(val_get(expected, "status"), ""),
                        val_str_or(val_get(error, "message"), json_excerpt(a, val_get(report, "waiting"))));
    if (!s->opts.output_varies && !val_equal(val_get(report, "output"), val_get(expected, "output")))
        return val_fail(a, "sweep", "its output is %s, and not %s",
                        json_excerpt(a, val_get(report, "output")),
                        json_excerpt(a, val_get(expected, "output")));
    return NULL;
}

/* NULL if the run and its children all replay with no warning. */
static val replay_all(arena *a, kit *k)
{
    val runs = pawl_runs(&k->host, NULL);
    for (size_t i = 0; !val_failed(runs) && i < val_len(runs); i++) {
        val replayed = pawl_replay(&k->host, val_str_or(val_get(val_at(runs, i), "id"), ""));
        val warning = val_at(val_get(replayed, "warnings"), 0);
        if (val_failed(replayed) || warning)
            return warning ? val_fail(a, "sweep", "on replay, %s", val_str_or(warning, "")) : replayed;
    }
    return val_failed(runs) ? runs : NULL;
}

static val judge(arena *a, const sweep *s, kit *k, val report)
{
    val failure = s->undisturbed ? compare(a, s, report) : NULL;
    if (failure)
        return failure;
    if (k->twice)
        return val_fail(a, "sweep", "the `once` step \"%s\" ran twice", k->twice);
    val checked = s->opts.check ? s->opts.check(&k->host, report, s->opts.test.state) : NULL;
    if (val_failed(checked) || frame_current()->error)
        return val_failed(checked) ? checked : frame_current()->error;
    failure = replay_all(a, k);
    return failure ? failure : report;
}

static val play(arena *a, sweep *s, fault_kind fault, uint64_t position)
{
    if (s->opts.reset)
        s->opts.reset(s->opts.test.state);
    kit *k = kit_of(pawl_test_open(s->setup, &s->opts.test));
    if (!k)
        return frame_current()->error;
    k->fault = fault;
    k->fault_at = position;
    k->resolves_lost = true;
    val result =
        pawl_start(&k->host, s->workflow, s->input, &(pawl_start_opts){.settings = s->opts.settings});
    if (!val_failed(result))
        result = pawl_test_wait(&k->host, val_str_or(result, ""));
    if (fault == FAULT_NONE)
        s->positions = k->position;
    k->fault_at = 0;
    if (!val_failed(result))
        result = judge(a, s, k, result);
    pawl_close(&k->host);
    return result;
}

/* In `out`: a failure, or for the undisturbed trial its report. Else NULL. */
static val trial(arena *out, sweep *s, fault_kind fault, uint64_t position)
{
    static const char *const names[] = {[FAULT_CRASH] = "a crash", [FAULT_EVICTION] = "an eviction"};
    arena a = {0};
    frame f = {&a};
    frame_enter(&f);
    val result = play(&a, s, fault, position);
    frame_leave(&f);
    if (val_failed(result) && fault == FAULT_NONE)
        result = val_fail(out, "sweep", "with no fault: %s", val_failure_message(result));
    else if (val_failed(result))
        result = val_fail(out, "sweep", "with %s at position %llu of %llu: %s", names[fault],
                          (unsigned long long)position, (unsigned long long)s->positions,
                          val_failure_message(result));
    else
        result = fault == FAULT_NONE ? val_copy(out, result) : NULL;
    arena_free(&a);
    return result;
}

pawl_val pawl_test_sweep(pawl_setup_fn setup, const char *workflow, pawl_val input,
                         const pawl_sweep_opts *opts)
{
    arena *a = frame_arena();
    if (!a)
        return frame_missing();
    val refusal = RESERVED_FAILURE(a, opts);
    if (refusal || (opts && (refusal = RESERVED_FAILURE(a, &opts->test))))
        return refusal;
    sweep s = {setup, workflow, input, opts ? *opts : (pawl_sweep_opts){.settings = NULL}};
    s.undisturbed = trial(a, &s, FAULT_NONE, 0);
    if (val_failed(s.undisturbed))
        return s.undisturbed;
    int64_t trials = 1;
    for (uint64_t position = 1; position <= s.positions; position++) {
        for (fault_kind fault = FAULT_CRASH; fault <= FAULT_EVICTION; fault++, trials++) {
            val failure = trial(a, &s, fault, position);
            if (failure)
                return failure;
        }
    }
    return val_object(a, "positions", val_int(a, (int64_t)s.positions), "trials", val_int(a, trials),
                      "report", s.undisturbed, NULL);
}
