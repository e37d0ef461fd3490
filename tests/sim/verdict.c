/* What must hold once every run has ended. */
#include "engine/shared/status.h"
#include "tests/sim/sim.h"

#include <pawl/agent.h>

/* For each call, launch, signal, decision, takeover and stay in a queue. */
enum { MOST_RECORDS_A_CAUSE = 5 };

void verdict_on_text(const char *text, const char *where)
{
    REQUIRE(!strstr(text, SECRET), "promise 7, every answer is checked", "a secret reached %s", where);
    REQUIRE(!strstr(text, SOUR), "promise 7, a check that errors blocks", "its text reached %s", where);
}

/* A provider wants each tool call answered, in order, before anyone says more. */
void verdict_on_conversation(val messages)
{
    val calls = NULL;
    size_t answered = 0;
    bool sound = true;
    for (size_t i = 0; i < val_len(messages) && sound; i++) {
        val message = val_at(messages, i);
        verdict_on_text(val_str_or(val_get(message, "content"), ""), "a conversation");
        if (val_is_str(val_get(message, "role"), "tool")) {
            sound = answered < val_len(calls) &&
                    val_equal(val_get(val_at(calls, answered++), "id"), val_get(message, "call"));
        } else {
            sound = answered == val_len(calls);
            calls = val_get(message, "calls");
            answered = 0;
        }
    }
    REQUIRE(sound && answered == val_len(calls), "promise 5, a sound conversation", "%s",
            pawl_json(messages));
}

static void check_replay(const shadow_run *r)
{
    val replayed = pawl_replay(client, r->id);
    REQUIRE(!pawl_failed(replayed) && val_len(val_get(replayed, "warnings")) == 0, "promise 6, replay agrees",
            "run %s: %s", r->id, pawl_json(replayed));
}

static void check_answer(const shadow_run *r)
{
    const char *answer = val_str_or(r->result, "");
    bool refused = strstr(answer, "can't help") != NULL;
    verdict_on_text(answer, "the caller");
    REQUIRE(r->answer_checked || refused, "promise 7, every answer is checked", "turn %s skipped a check",
            r->id);
    if (refused)
        tally(SAW_ANSWER_BLOCKED);
}

static void check_run(const shadow_run *r)
{
    tally(r->status == RUN_COMPLETED ? SAW_COMPLETED : r->status == RUN_FAILED ? SAW_FAILED : SAW_CANCELLED);
    REQUIRE(!r->cancel_accepted || r->status == RUN_CANCELLED, "promise 5, permanent",
            "run %s took a cancel and ended as %s", r->id, status_name(r->status));
    REQUIRE(r->signals_kept == r->signals_sent, "promise 2, acknowledged is kept", "run %s lost a signal",
            r->id);
    for (size_t i = 0; i < BUF_COUNT(&r->calls, shadow_call *); i++)
        REQUIRE(BUF_ITEMS(&r->calls, shadow_call *)[i]->ended, "promise 5, all is closed",
                "run %s ended with call %zu open", r->id, i);
    REQUIRE(r->records <= MOST_RECORDS_A_CAUSE * r->causes, "promise 10, linear disk",
            "run %s wrote %zu records for %zu causes", r->id, r->records, r->causes);
    if (r->is_turn && r->status == RUN_COMPLETED)
        check_answer(r);
    if (!r->root->orphaned)
        check_replay(r);
}

/* A place begins with the id of its family's root, which is one letter. */
static void check_undo(const place *p)
{
    const shadow_run *root = shadow_find((const char[]){*p->at, '\0'});
    bool counted = strstr(val_str_or(root->result, ""), pawl_as_str(pawl_strf("#%s;", p->at))) != NULL;
    REQUIRE(!counted || !p->undone, "undo", "%s was undone, and counts as done", p->at);
    REQUIRE(counted || p->undone || p->admitted || root->orphaned, "undo",
            "%s acted, and was neither counted, undone nor reported", p->at);
}

static void check_session(void)
{
    val session = pawl_session(client, SESSION);
    if (val_failed_as(session, "not_found"))
        return;
    val messages = pawl_get(session, "messages");
    verdict_on_conversation(messages);
    REQUIRE(val_len(val_get(session, "line")) == 0, "promise 5, all is closed", "the session is still held");
    size_t answered = 0;
    size_t completed = 0;
    for (size_t i = 0; i < val_len(messages); i++)
        answered += val_is_str(val_get(val_at(messages, i), "role"), "assistant") &&
                    val_len(val_get(val_at(messages, i), "calls")) == 0;
    for (size_t i = 0; i < RUN_COUNT; i++)
        completed += RUN_AT(i)->is_turn && RUN_AT(i)->status == RUN_COMPLETED;
    REQUIRE(answered >= completed, "sessions", "%zu turns completed, and %zu answers are kept", completed,
            answered);
}

void verdict_on_all(void)
{
    for (size_t i = 0; i < RUN_COUNT; i++)
        check_run(RUN_AT(i));
    size_t cursor = 0;
    for (const place *p = NULL; (p = map_next(&sim.places, &cursor));)
        if (p->undoable && p->applied)
            check_undo(p);
    check_session();
    queues_check_empty();
    store_row *rows = NULL;
    size_t count = 0;
    store_list_rows(client->store, &(store_reader){&sim.arena}, "pending/", 1, &rows, &count);
    REQUIRE(count == 0, "promise 5, all is closed", "%s outlived its run", rows[0].key);
}
