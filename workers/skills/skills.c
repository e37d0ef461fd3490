/* A visit is one run of a skill from the top, in one process. It may serve several legs:
 *
 *     working <---- the next leg brings the answer ----+
 *      |   +---- it asks what has no answer yet ----> kept ----> dropped: its time is up, or its room is
 * needed
 *      +-> stopping: it has an outcome, which the leg gets once the process is gone
 *
 * A kept process is only a short cut. Without it the next leg starts another, and answers from the record. */
#include "workers/skills/skills.h"

#include "engine/value/json.h"
#include "journal/base/limits.h"
#include "sdk/agent/tools/skill.h"
#include "sdk/value/text.h"
#include "workers/base/finish.h"
#include "workers/process/environment.h"
#include "workers/skills/manifest.h"
#include "workers/skills/node.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    skills *all;
    list_link link;
    arena arena;
    const char *name, *key;
    secrets secrets;
    node_process *node;
    uv_timer_t timer;
    buf used;     /* a bool for each answer: each serves one question */
    val question; /* the one that it is kept for */

    effect *effect; /* NULL while it is kept or dropped */
    val outcome;    /* in the effect's arena */
    effect_verdict verdict;
    bool timed_out;
} visit;

static void on_closed(uv_handle_t *timer)
{
    visit *v = timer->data;
    buf_free(&v->used);
    arena_free(&v->arena);
    free(v);
}

static void drop(visit *v)
{
    list_remove(&v->link);
    uv_timer_stop(&v->timer);
    node_signal(v->node, SIGKILL);
}

static void on_time_to_drop(uv_timer_t *timer)
{
    drop(timer->data);
}

static void start_timer(visit *v, uv_timer_cb callback, int64_t ms)
{
    uv_update_time(v->timer.loop);
    uv_timer_start(&v->timer, callback, (uint64_t)ms, 0);
}

/* SIGTERM is what fires the skill's abort signal. */
static void stop(visit *v, val outcome, effect_verdict verdict, bool abort)
{
    if (v->outcome)
        return;
    v->outcome = outcome;
    v->verdict = verdict;
    if (abort)
        node_signal(v->node, SIGTERM);
    start_timer(v, on_time_to_drop, LIMIT_COMMAND_GRACE_MS);
}

static effect_verdict cut_short(const effect *e)
{
    return e->once ? EFFECT_UNKNOWN : EFFECT_MAY_RETRY;
}

static void on_stop(effect *e)
{
    visit *v = e->executor;
    stop(v, val_fail(&e->arena, "cancelled", "skill %s was stopped", v->name), cut_short(e), true);
}

static void on_timeout(uv_timer_t *timer)
{
    visit *v = timer->data;
    buf time = {0};
    text_add_duration(&time, val_int_or(val_get(v->effect->input, "timeout_ms"), 0));
    v->timed_out = true;
    stop(v,
         val_fail(&v->effect->arena, "timeout",
                  "skill %s did not return within its timeout of %s, and may have done part of its work",
                  v->name, buf_slice(&time).data),
         EFFECT_FINAL, true);
    buf_free(&time);
}

static void keep(visit *v, val question)
{
    effect *e = v->effect;
    arena *a = &e->arena;
    v->question = val_copy(&v->arena, question);
    v->effect = NULL;
    if (v->all->kept.count == LIMIT_SKILLS_KEPT)
        drop(LIST_ITEM(v->all->kept.first, visit, link));
    list_push(&v->all->kept, &v->link);
    start_timer(v, on_time_to_drop, val_int_or(val_get(e->input, "keep_alive_ms"), 0));
    finish_effect(e, val_object(a, SKILL_ASKS, val_copy(a, question), "key", val_str(a, v->key), NULL),
                  EFFECT_FINAL);
}

static void answer_or_keep(visit *v, val question)
{
    val answers = val_get(v->effect->input, "answers");
    while (BUF_COUNT(&v->used, bool) < val_len(answers) && buf_add(&v->used, &(bool){false}, sizeof(bool)))
        continue;
    bool *used = BUF_ITEMS(&v->used, bool);
    size_t i = 0, count = BUF_COUNT(&v->used, bool);
    while (i < count && (used[i] || !val_equal(val_get(val_at(answers, i), "question"), question)))
        i++;
    if (v->used.failed || (i < count && !node_send(v->node, val_get(val_at(answers, i), "answer"))))
        stop(v, val_out_of_memory(), cut_short(v->effect), true);
    else if (i < count)
        used[i] = true;
    else
        keep(v, question);
}

/* The message's own keys are left alone, whatever a secret spells. */
static val member(const visit *v, arena *a, val message, const char *key)
{
    return secrets_hide(&v->secrets, a, val_get(message, key));
}

static void take_message(visit *v, arena *scratch, val message)
{
    effect *e = v->effect;
    arena *a = &e->arena;
    val said = member(v, scratch, message, "say"), result = member(v, scratch, message, "result");
    val error = member(v, scratch, message, "error"), asked = val_get(message, "ask");
    val question = val_object(scratch, "payload", member(v, scratch, asked, "payload"), "description",
                              member(v, scratch, asked, "description"), NULL);
    if (scratch->failed || val_failed(question)) {
        stop(v, val_out_of_memory(), cut_short(e), true);
    } else if (said) {
        e->streamed(e, val_slice(val_text(scratch, val_slice(said))));
    } else if (asked) {
        answer_or_keep(v, question);
    } else if (result) {
        val text = val_text(a, val_slice(result));
        stop(v, val_is_true(val_get(message, "direct")) ? val_object(a, SKILL_DIRECT, text, NULL) : text,
             EFFECT_FINAL, false);
    } else if (error) {
        stop(v, val_fail(a, "skill", "skill %s %s", v->name, val_str_or(error, "")), EFFECT_FINAL, false);
    } else {
        stop(v,
             val_fail(a, "skill", "skill %s sent what Pawl cannot read: %s", v->name,
                      val_failed(message) ? val_failure_message(message) : "an unknown message"),
             EFFECT_FINAL, true);
    }
}

static void on_line(void *owner, slice line)
{
    visit *v = owner;
    if (!v->effect || v->outcome)
        return;
    if (!line.data && line.len <= LIMIT_SKILL_MESSAGE_BYTES) {
        stop(v, val_out_of_memory(), cut_short(v->effect), true);
        return;
    }
    if (!line.data) {
        stop(v,
             val_fail(&v->effect->arena, "limit",
                      "skill %s gave a result or message of more than %ld MiB; make it return less", v->name,
                      LIMIT_SKILL_MESSAGE_BYTES >> 20),
             EFFECT_FINAL, true);
        return;
    }
    arena scratch = {0};
    take_message(v, &scratch, json_parse(&scratch, line));
    arena_free(&scratch);
}

static val early_end(visit *v, process_state state, int number)
{
    arena *a = &v->effect->arena;
    v->verdict = state == PROCESS_EXITED ? EFFECT_FINAL : cut_short(v->effect);
    if (state == PROCESS_EXITED)
        return val_fail(a, "skill", "skill %s exited with status %d before it returned", v->name, number);
    if (state == PROCESS_KILLED)
        return val_fail(a, "skill", "skill %s was killed by signal %d", v->name, number);
    return val_fail(a, "skill", "skill %s ended before it returned", v->name);
}

static void on_ended(void *owner, process_state state, int number, tail *printed)
{
    visit *v = owner;
    list_remove(&v->link);
    uv_close((uv_handle_t *)&v->timer, on_closed);
    if (!v->effect)
        return;
    val outcome = v->outcome ? v->outcome : early_end(v, state, number);
    const char *quote = !v->outcome || v->timed_out ? tail_quote(printed, &v->secrets, &v->arena) : "";
    if (*quote)
        outcome = val_fail(&v->effect->arena, val_failure_code(outcome), "%s; it printed%s",
                           val_failure_message(outcome), quote);
    finish_effect(v->effect, outcome, v->verdict);
}

static void take_effect(visit *v, effect *e)
{
    list_remove(&v->link);
    v->effect = e;
    e->executor = v;
    e->stop = on_stop;
    start_timer(v, on_timeout, val_int_or(val_get(e->input, "timeout_ms"), 0));
}

static bool launch(visit *v, const effect *e, arena *scratch, problem *why)
{
    arena *a = &v->arena;
    val tool = e->input;
    const char *folder = val_str_or(val_get(tool, "directory"), "");
    val manifest = manifest_read(scratch, folder);
    val settings = val_failed(manifest) ? manifest : manifest_settings(a, manifest, tool, &v->secrets);
    if (val_failed(settings))
        return problem_set(why, "%s", val_failure_message(settings));
    const effect call = {.run = e->run, .key = v->key, .attempt = e->attempt, .input = tool};
    const node_plan plan = {.name = v->name,
                            .folder = folder,
                            .environment = environment_for(a, &call, &v->secrets, why),
                            .call = val_object(scratch, "name", val_get(tool, "name"), "folder",
                                               val_get(tool, "directory"), "config", manifest, "settings",
                                               settings, "arguments", val_get(tool, "arguments"),
                                               "invocation", val_get(tool, "invocation"), "grace_ms",
                                               val_int(scratch, LIMIT_COMMAND_GRACE_MS), "max_page_bytes",
                                               val_int(scratch, LIMIT_SKILL_MESSAGE_BYTES), NULL),
                            .log = val_str_or(val_get(tool, "log"), NULL),
                            .hidden = &v->secrets,
                            .heard = on_line,
                            .ended = on_ended,
                            .owner = v};
    if (val_failed(plan.call))
        return problem_set(why, "%s", val_failure_message(plan.call));
    v->node = plan.environment ? node_start(v->timer.loop, &plan, why) : NULL;
    return v->node != NULL;
}

static void start_visit(skills *all, uv_loop_t *loop, effect *e)
{
    visit *v = calloc(1, sizeof *v);
    if (!v) {
        finish_effect(e, val_out_of_memory(), EFFECT_MAY_RETRY);
        return;
    }
    v->all = all;
    v->name = arena_str(&v->arena, e->name);
    v->key = arena_str(&v->arena, val_str_or(val_get(e->input, "key"), e->key));
    uv_timer_init(loop, &v->timer);
    v->timer.data = v;
    arena scratch = {0};
    problem why = {"out of memory"};
    bool started = !v->arena.failed && launch(v, e, &scratch, &why);
    bool starved = v->arena.failed || scratch.failed || strstr(why.message, "out of memory");
    arena_free(&scratch);
    if (started) {
        take_effect(v, e);
        return;
    }
    uv_close((uv_handle_t *)&v->timer, on_closed);
    if (starved)
        finish_effect(e, val_out_of_memory(), EFFECT_MAY_RETRY);
    else
        finish_effect(e, val_fail(&e->arena, "skill", "skill %s cannot run: %s", e->name, why.message),
                      EFFECT_FINAL);
}

static visit *find_kept(const skills *all, val key)
{
    LIST_EACH(&all->kept, visit, link, v)
        if (val_is_str(key, v->key) && node_is_running(v->node))
            return v;
    return NULL;
}

/* Not so if another process has taken legs in between, or the run was rewound. */
static bool is_answered_next(const visit *v, val answers)
{
    size_t known = BUF_COUNT(&v->used, bool);
    return val_len(answers) == known + 1 &&
           val_equal(val_get(val_at(answers, known), "question"), v->question);
}

void skills_start(skills *all, uv_loop_t *loop, effect *e)
{
    visit *v = find_kept(all, val_get(e->input, "key"));
    bool end = val_is_true(val_get(e->input, "end"));
    if (v && end) {
        take_effect(v, e);
        stop(v, val_null(), EFFECT_FINAL, true);
    } else if (end) {
        finish_effect(e, val_null(), EFFECT_FINAL);
    } else if (v && is_answered_next(v, val_get(e->input, "answers"))) {
        take_effect(v, e);
        answer_or_keep(v, v->question);
    } else {
        if (v)
            drop(v);
        start_visit(all, loop, e);
    }
}

void skills_close(skills *all)
{
    LIST_EACH(&all->kept, visit, link, v)
        drop(v);
}
