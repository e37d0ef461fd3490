#include "workers/mcp/job.h"

#include "engine/value/json.h"
#include "journal/base/limits.h"
#include "workers/base/finish.h"
#include "workers/http/address.h"
#include "workers/mcp/content.h"
#include "workers/mcp/mirror.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct {
    mcp_request request;
    effect *effect;
    connection *connection;
    arena arena; /* for all that may hold a secret */
    val listing;
    int rounds;
    uv_timer_t timer;
} job;

static void free_job(uv_handle_t *timer)
{
    job *j = timer->data;
    arena_free(&j->arena);
    free(j);
}

static void finish(job *j, val result, effect_verdict verdict)
{
    effect *e = j->effect;
    /* The engine then treats the attempt as lost, which is what a request that went out has become. */
    e->arena.failed |= j->arena.failed;
    uv_close((uv_handle_t *)&j->timer, free_job);
    finish_effect(e, val_copy(&e->arena, result), verdict);
}

static val failure(effect *e, const char *code, const char *cause)
{
    return val_fail(&e->arena, code, "the MCP server \"%s\": %s", val_slice(val_get(e->input, "server")).data,
                    cause);
}

void job_refuse(effect *e, const char *cause, effect_verdict verdict)
{
    finish_effect(e, failure(e, "mcp", cause), verdict);
}

static void fail(job *j, const char *code, val cause)
{
    finish(j, failure(j->effect, code, val_slice(cause).data), EFFECT_FINAL);
}

static val hidden(job *j, val v)
{
    return secrets_hide(&j->connection->channel->secrets, &j->arena, v);
}

static void ask(job *j, val params)
{
    j->request.params = params;
    j->request.resent = false;
    j->rounds++;
    if (j->arena.failed || val_failed(params))
        finish(j, val_failed(params) ? params : val_out_of_memory(), EFFECT_FINAL);
    else
        connection_ask(j->connection, &j->request);
}

static void take_page(mcp_request *r, val result)
{
    job *j = (job *)r;
    arena *a = &j->arena;
    const channel *ch = j->connection->channel;
    val page = val_copy(a, val_get(result, "tools")), cursor = val_get(result, "nextCursor");
    if (val_kind_of(page) != VAL_LIST) {
        fail(j, "mcp", val_str(a, "its answer holds no list of tools"));
        return;
    }
    if (val_len(val_get(j->listing, "tools")) + val_len(page) > LIMIT_MCP_TOOLS ||
        j->rounds > LIMIT_MCP_PAGES) {
        fail(j, "limit",
             val_strf(a, "it lists more than %d tools or %d pages", LIMIT_MCP_TOOLS, LIMIT_MCP_PAGES));
        return;
    }
    j->listing = content_add_tools(a, j->listing, page, ch->stateless && ch->drop);
    /* Older servers end with an empty cursor, which to a stateless one is a cursor like any other. */
    if (val_kind_of(cursor) == VAL_STR && (val_len(cursor) > 0 || ch->stateless))
        ask(j, val_object(a, "cursor", val_copy(a, cursor), NULL));
    else
        finish(j, hidden(j, j->listing), EFFECT_FINAL);
}

/* A stateless server asks its questions by ending the call, which is then made again with the answers. */
static void take_questions(job *j, val result)
{
    arena *a = &j->arena;
    val questions = val_copy(a, val_get(result, "inputRequests")), answers = NULL;
    if (j->rounds > LIMIT_MCP_QUESTIONS) {
        fail(j, "limit", val_strf(a, "it asked for more input over %d times", LIMIT_MCP_QUESTIONS));
        return;
    }
    for (size_t i = 0; val_kind_of(questions) == VAL_OBJECT && i < val_len(questions); i++) {
        val answer = content_answer(a, val_at(questions, i), j->connection->settings);
        if (!answer) {
            val method = hidden(j, val_get(val_at(questions, i), "method"));
            fail(j, "mcp", val_strf(a, "it needs %s, which Pawl does not offer", json_excerpt(a, method)));
            return;
        }
        answers = val_with(a, answers, val_key_at(questions, i).data, answer);
    }
    val params = val_with(a, j->request.params, "inputResponses", answers);
    ask(j, val_with(a, params, "requestState", val_copy(a, val_get(result, "requestState"))));
}

static void take_result(mcp_request *r, val result)
{
    job *j = (job *)r;
    arena *a = &j->arena;
    val type = val_get(result, "resultType");
    if (val_is_str(type, "input_required")) {
        take_questions(j, result);
        return;
    }
    if (val_kind_of(result) != VAL_OBJECT || (type && !val_is_str(type, "complete"))) {
        finish(j, failure(j->effect, "mcp", "its answer is not the result of a tool"), EFFECT_UNKNOWN);
        return;
    }
    val text = hidden(j, content_text(a, result));
    int64_t most = val_int_or(val_get(j->effect->input, "max_output_bytes"), 0);
    bool failed = val_is_true(val_get(result, "isError"));
    if ((int64_t)val_len(text) > most)
        fail(j, "limit",
             val_strf(
                 a, "the call %s, with more than %" PRId64 " bytes; ask for less, or raise max_output_bytes",
                 failed ? "failed" : "succeeded", most));
    else
        finish(j, failed ? val_fail(a, "tool", "%s", val_slice(text).data) : text, EFFECT_FINAL);
}

static void on_failed(mcp_request *r, const channel_fault *fault)
{
    job *j = (job *)r;
    j->effect->retry_after_ms = fault->retry_after_ms;
    finish(j, failure(j->effect, "mcp", fault->cause),
           fault->status ? address_judge_status(fault->status, j->effect->once) : fault->verdict);
}

static void give_up(job *j, const char *code, const char *cause)
{
    effect_verdict verdict = j->request.id ? EFFECT_UNKNOWN : EFFECT_MAY_RETRY;
    connection_withdraw(j->connection, &j->request, code);
    finish(j, failure(j->effect, code, cause), verdict);
}

static int64_t timeout_ms(const job *j)
{
    return val_int_or(val_get(j->effect->input, "timeout_ms"), 0);
}

static void on_timeout(uv_timer_t *timer)
{
    problem why;
    problem_set(&why, "it did not answer within its timeout of %" PRId64 " ms", timeout_ms(timer->data));
    give_up(timer->data, "timeout", why.message);
}

/* The time that the server takes to start does not count. */
static void on_sent(mcp_request *r)
{
    job *j = (job *)r;
    if (!uv_is_active((uv_handle_t *)&j->timer))
        uv_timer_start(&j->timer, on_timeout, (uint64_t)timeout_ms(j), 0);
}

static void on_stop(effect *e)
{
    if (e->executor)
        give_up(e->executor, "cancelled", "the call was stopped");
}

void job_start(connection *c, effect *e)
{
    job *j = malloc(sizeof *j);
    if (!j) {
        finish_effect(e, val_out_of_memory(), EFFECT_MAY_RETRY);
        return;
    }
    val tool = val_get(e->input, "tool"), arguments = val_get(e->input, "arguments");
    *j = (job){
        {tool ? "tools/call" : "tools/list", .sent = on_sent, tool ? take_result : take_page, on_failed},
        e,
        c};
    uv_timer_init(c->pause.loop, &j->timer);
    j->timer.data = j;
    e->executor = j;
    e->stop = on_stop;
    arena *a = &j->arena;
    j->request.headers = mirror_headers(a, val_get(e->input, "mirrored"), arguments);
    val meta = tool ? val_object(a, "pawl/idempotencyKey", val_str(a, e->key), NULL) : NULL;
    ask(j, val_object(a, "name", tool, "arguments", arguments, "_meta", meta, NULL));
}
