/* pawl_test_wait: the scripted people. */
#include "engine/calls/attempt.h"
#include "engine/value/json.h"
#include "sdk/test/kit.h"

#include <string.h>

typedef struct {
    const char *verb;
    const char *kinds; /* of wait that it answers */
    pawl_resolution resolution;
} answer_form;

static const answer_form FORMS[] = {{"approve", "approval blocked"},
                                    {"reject", "approval blocked"},
                                    {"signal", "signal"},
                                    {"done", "in_doubt", PAWL_RESOLVE_DONE},
                                    {"retry", "in_doubt", PAWL_RESOLVE_RETRY},
                                    {"fail", "in_doubt", PAWL_RESOLVE_FAIL},
                                    {"cancel", "approval blocked signal in_doubt sleep retry"}};

static val give(pawl_host *h, const char *run_id, const answer_form *form, val answer, val wait)
{
    const char *reason = val_str_or(val_get(answer, "reason"), NULL);
    val value = val_get(answer, "value");
    if (form->resolution != PAWL_RESOLVE_UNKNOWN)
        return pawl_resolve(h, val_get_str(wait, "id"), form->resolution,
                            &(pawl_command_opts){.by = "test", .value = value});
    if (strcmp(form->verb, "cancel") == 0)
        return pawl_cancel(h, run_id, &(pawl_command_opts){.reason = reason});
    if (strcmp(form->verb, "signal") == 0)
        return pawl_signal(h, val_get_str(wait, "run"), val_get_str(wait, "name"), value);
    return pawl_decide(h, val_get_str(wait, "id"),
                       strcmp(form->verb, "approve") == 0 ? PAWL_APPROVE : PAWL_REJECT,
                       &(pawl_command_opts){.by = "test", .reason = reason, .value = value});
}

/* NULL if the answer fits nothing that the run waits for; else what giving it returned. */
static val try_answer(pawl_host *h, arena *a, val report, val answer)
{
    const answer_form *form = FORMS;
    while (form < FORMS + COUNT_OF(FORMS) && !val_get(answer, form->verb))
        form++;
    if (form == FORMS + COUNT_OF(FORMS))
        return val_fail(a, "invalid",
                        "the answer %s must say approve, reject, signal, done, retry, fail or cancel",
                        json_excerpt(a, answer));
    val waits = val_get(report, "waiting");
    for (size_t i = 0; i < val_len(waits); i++) {
        val wait = val_at(waits, i);
        if (strstr(form->kinds, val_get_str(wait, "kind")) &&
            val_equal(val_get(wait, "name"), val_get(answer, form->verb)))
            return give(h, val_get_str(report, "id"), form, answer, wait);
    }
    return NULL;
}

static val resolve_lost(kit *k, val report)
{
    val waits = val_get(report, "waiting");
    for (size_t i = 0; i < val_len(waits); i++) {
        val wait = val_at(waits, i);
        if (!val_is_str(val_get(wait, "kind"), "in_doubt") ||
            !val_is_str(val_get(wait, "message"), ATTEMPT_LOST))
            continue;
        val result = map_get(&k->once_results, val_slice(val_get(wait, "idempotency_key")));
        return pawl_resolve(&k->host, val_get_str(wait, "id"),
                            result ? PAWL_RESOLVE_DONE : PAWL_RESOLVE_RETRY,
                            &(pawl_command_opts){.by = "test", .value = result});
    }
    return NULL;
}

static val give_next(kit *k, arena *a, val report)
{
    val given = k->resolves_lost ? resolve_lost(k, report) : NULL;
    for (size_t i = 0; !given && i < val_len(k->opts.answers); i++) {
        val answer = val_at(k->opts.answers, i);
        const char *index = val_str_or(val_strf(a, "%zu", i), "");
        given = val_get(k->used_answers, index) ? NULL : try_answer(&k->host, a, report, answer);
        if (given && !val_is_true(val_get(answer, "always")))
            k->used_answers = val_with(&k->arena, k->used_answers, index, val_bool(true));
    }
    return given;
}

pawl_val pawl_test_wait(pawl_host *h, const char *run_id)
{
    arena *a = NULL;
    kit *k = kit_of(h);
    val failure = host_enter(h, __func__, &a);
    if (failure || !k || k->pumping)
        return failure ? failure : val_fail(a, "invalid", "pawl_test_wait needs a test host that is at rest");
    /* This also gives a diverged run its next try. */
    pawl_wait(h, run_id, &(pawl_wait_opts){.timeout_ms = -1});
    for (;;) {
        pawl_test_advance(h, 0);
        val report = pawl_report(h, run_id);
        if (val_failed(report) || strstr("completed failed cancelled", val_get_str(report, "status")))
            return report;
        val given = k->host.pump.draining ? NULL : give_next(k, a, report);
        if (val_failed(given))
            return given;
        if (!given && !kit_skip_ahead(k))
            return report;
    }
}
