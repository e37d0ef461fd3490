/* A second account of what is on disk, kept from the writes that the store accepted, with none of the
 * engine's tree. Each write, launch and event is checked against it as it happens. */
#include "engine/calls/flight.h"
#include "engine/shared/status.h"
#include "engine/value/json.h"
#include "engine/value/pack.h"
#include "tests/sim/sim.h"

#include <pawl/agent.h>

/* A record of a model call describes its request, and must not grow with the conversation. */
enum { MOST_MODEL_BEGIN_BYTES = 256, CRASHES_TO_CONVICT = 3 };

static shadow_call *call_of(const shadow_run *r, val id)
{
    size_t index = (size_t)val_int_or(id, 0);
    return index < BUF_COUNT(&r->calls, shadow_call *) ? BUF_ITEMS(&r->calls, shadow_call *)[index] : NULL;
}

static shadow_call *add_call(shadow_run *r)
{
    shadow_call *call = ARENA_NEW(&sim.arena, shadow_call);
    INVARIANT(call && buf_add(&r->calls, &call, sizeof(shadow_call *)));
    r->causes++;
    return call;
}

shadow_run *shadow_add(const char *id, shadow_run *parent, bool is_turn)
{
    shadow_run *r = ARENA_NEW(&sim.arena, shadow_run);
    INVARIANT(r && buf_add(&sim.runs, &r, sizeof(shadow_run *)));
    *r = (shadow_run){arena_str(&sim.arena, id), parent ? parent->root : r, .is_turn = is_turn};
    add_call(r);
    if (is_turn)
        tally(SAW_TURN);
    return r;
}

shadow_run *shadow_find(const char *id)
{
    for (size_t i = 0; i < RUN_COUNT; i++)
        if (strcmp(RUN_AT(i)->id, id) == 0)
            return RUN_AT(i);
    return NULL;
}

static bool is_cancelled(const shadow_call *call)
{
    while (call && !call->cancelled && !call->shields)
        call = call->parent;
    return call && call->cancelled;
}

/* A run that is cancelled while its code differs winds down from its records, undo steps included. */
static void note_action(shadow_run *r)
{
    REQUIRE(!r->mismatched || call_of(r, NULL)->cancelled, "promise 8, no effect after",
            "run %s went on with code that does not match its journal", r->id);
    r->acted = true;
}

static void tally_call(call_kind kind)
{
    static const event_tally features[CALL_KIND_COUNT] = {
        [CALL_FORK] = SAW_FORK,       [CALL_RACE] = SAW_RACE,     [CALL_LOOP] = SAW_LOOP,
        [CALL_SLEEP] = SAW_SLEEP,     [CALL_BUDGET] = SAW_BUDGET, [CALL_CHILD] = SAW_CHILD,
        [CALL_HEARING] = SAW_HEARING, [CALL_TOOL] = SAW_TOOL,     [CALL_CHECKPOINT] = SAW_CHECKPOINT,
        [CALL_UNDO] = SAW_UNDO};
    if (features[kind] >= FAULT_KINDS)
        tally(features[kind]);
}

static void begin(shadow_run *r, const val *fields, size_t bytes)
{
    shadow_call *parent = call_of(r, fields[BEGIN_PARENT]);
    call_kind kind = (call_kind)val_int_or(fields[BEGIN_KIND], 0);
    uint64_t sequence = (uint64_t)val_int_or(fields[BEGIN_SEQUENCE], 0);
    REQUIRE(!call_of(r, fields[BEGIN_CALL]) && (kind == CALL_UNDO || sequence > parent->last_sequence),
            "promise 6, decided once", "run %s made a %s that it had made before", r->id,
            CALL_TRAITS[kind].name);
    REQUIRE(kind != CALL_MODEL || bytes <= MOST_MODEL_BEGIN_BYTES, "promise 10, linear disk",
            "a model call of run %s took %zu bytes", r->id, bytes);
    shadow_call *call = add_call(r);
    *call = (shadow_call){parent, kind, .input = fields[BEGIN_INPUT], .attempt = 1};
    call->shields = kind == CALL_UNDO || val_is_str(fields[BEGIN_NAME], "always");
    parent->last_sequence = sequence ? sequence : parent->last_sequence;
    r->receiving += kind == CALL_RECEIVE;
    r->answer_checked |= kind == CALL_CHECK && val_is_str(fields[BEGIN_NAME], "taste");
    note_action(r);
    tally_call(kind);
    if (kind != CALL_STEP || !val_get(call->input, "at"))
        return;
    call->place = place_at(val_str_or(val_get(call->input, "at"), ""));
    REQUIRE(!call->place->begun, "promise 1, one record a step", "%s was begun twice", call->place->at);
    call->place->begun = true;
}

static void end_approval(const shadow_run *r, const shadow_call *call, val result)
{
    const char *ending = val_failed(result) ? val_failure_code(result) : "approved";
    if (val_failed_as(result, "cancelled"))
        return;
    /* A child also hears "rejected" from a parent whose approvers were cancelled. */
    if (!call->decided && val_failed_as(result, "rejected") && r->root != r)
        return;
    REQUIRE(strcmp(ending, call->decided ? call->decided : "expired") == 0, "promise 4, as decided",
            "an approval of run %s ended as %s, and a person had %s it", r->id, ending,
            call->decided ? call->decided : "never decided");
    tally(!val_failed(result) ? SAW_APPROVED : call->decided ? SAW_REJECTED : SAW_EXPIRED);
}

static void end(shadow_run *r, shadow_call *call, val result)
{
    REQUIRE(!call->ended, "promise 6, decided once", "a call of run %s ended twice", r->id);
    call->ended = true;
    r->receiving -= call->kind == CALL_RECEIVE;
    if (call->kind == CALL_APPROVAL)
        end_approval(r, call, result);
    if (call->kind == CALL_WORKFLOW)
        r->result = result;
    if (!call->place)
        return;
    call->place->recorded = true;
    call->place->admitted |= strstr(val_failure_message(result), "may have taken effect") != NULL;
    REQUIRE(val_failed(result) || call->place->applied, "promise 3, a defined outcome",
            "%s counts as done, and never acted", call->place->at);
}

static void note(shadow_call *call, val tag, val value)
{
    if (val_is_str(tag, "cancel"))
        call->cancelled = true;
    else if (val_is_str(tag, "request"))
        INVARIANT(map_put(&sim.requests, val_slice(val_get(value, "id")), call));
    else if (val_is_str(tag, "attempt"))
        call->attempt = val_int_or(val_get(value, "number"), 0);
}

static void keep_signal(shadow_run *r, val value)
{
    tally(SAW_SIGNAL);
    r->causes++;
    if (val_is_null(value))
        return;
    r->signals_kept++;
    REQUIRE(val_int_or(value, 0) == r->signals_kept, "promise 2, acknowledged is kept",
            "run %s lost or repeated a signal", r->id);
}

static void trace_record(const shadow_run *r, const store_record *record, const val *fields)
{
    static const char *const names[] = {"", "start", "begin", "end", "note", "signal", "summary", "rewind"};
    buf text = {0};
    for (size_t i = 0; i < END_FIELDS; i++)
        buf_printf(&text, " %s", fields[i] ? json_excerpt(&sim.arena, fields[i]) : "-");
    sim_trace("  %s: %s%s", r->id, names[record->type], buf_slice(&text).data);
    buf_free(&text);
}

static void apply(shadow_run *r, const store_record *record)
{
    val fields[END_FIELDS] = {0};
    if (record->type & RECORD_COPY)
        return;
    INVARIANT(val_unpack_fields(&sim.arena, record->body, fields, END_FIELDS));
    if (sim.tracing)
        trace_record(r, record, fields);
    r->records++;
    r->causes += record->type == RECORD_NOTE && val_is_str(fields[NOTE_TAG], "decision");
    bool is_of_queue = record->type == RECORD_NOTE && val_is_str(fields[NOTE_TAG], "queue");
    r->causes += is_of_queue && !r->was_queued;
    r->was_queued |= is_of_queue;
    if (record->type == RECORD_BEGIN)
        begin(r, fields, record->body.len);
    else if (record->type == RECORD_END)
        end(r, call_of(r, fields[END_CALL]), fields[END_RESULT]);
    else if (record->type == RECORD_NOTE && val_is_str(fields[NOTE_TAG], "queue"))
        queues_note(r, fields[NOTE_VALUE]);
    else if (record->type == RECORD_NOTE)
        note(call_of(r, fields[NOTE_CALL]), fields[NOTE_TAG], fields[NOTE_VALUE]);
    else if (record->type == RECORD_SIGNAL)
        keep_signal(r, fields[SIGNAL_VALUE]);
    else if (record->type == RECORD_SUMMARY)
        tally(SAW_SUMMARY);
}

static void check_divergence(shadow_run *r, const store_commit *commit)
{
    const char *why = val_failure_message(detail_unpack(&sim.arena, commit->detail).error);
    tally(SAW_DIVERGED);
    REQUIRE(r->mismatched, "promise 6, replay agrees", "run %s diverged from its own code: %s", r->id, why);
    REQUIRE(strstr(why, "at position "), "promise 8, says where", "run %s only says: %s", r->id, why);
}

static void committed(const owner *o, const store_commit *commit, shadow_run *r)
{
    sim_trace("owner %d commits %s, which is %s", (int)(o - owners), r->id,
              status_name(commit->stored_status));
    REQUIRE(commit->epoch == r->epoch && r->holder == o->life, "promise 9, a former owner cannot write",
            "run %s took a commit of epoch %llu in epoch %llu", r->id, (unsigned long long)commit->epoch,
            (unsigned long long)r->epoch);
    for (size_t i = 0; i < commit->record_count && !*sim.violation; i++)
        apply(r, &commit->records[i]);
    for (size_t i = 0; i < commit->command_count; i++) {
        const store_command *command = &commit->commands[i];
        if (command->type == COMMAND_START && !shadow_find(command->run))
            shadow_add(command->run, r, strcmp(command->workflow, PAWL_AGENT) == 0);
    }
    /* The answer to this commit tells the owner of any cancel that came before it. */
    call_of(r, NULL)->cancelled |= r->cancel_accepted;
    r->status = commit->stored_status;
    r->holder = commit->status == RUN_RUNNING ? r->holder : 0;
    /* An owner that could not write what it found gives the run back untouched, and the next finds it anew.
     */
    if (commit->record_count == 0 && !commit->detail.data && !driver_holds(o->host.pump.driver, r->id))
        r->mismatched = false;
    if (commit->status == RUN_DIVERGED)
        check_divergence(r, commit);
    else if (r->mismatched && call_of(r, NULL)->cancelled)
        r->root->orphaned = true;
    else
        REQUIRE(!r->mismatched, "promise 8, parks as diverged", "run %s is %s, with code that does not match",
                r->id, status_name(commit->status));
    r->root->orphaned |= r->crashes >= CRASHES_TO_CONVICT && call_of(r, NULL)->cancelled;
    REQUIRE(commit->status != RUN_QUARANTINED || r->crashes >= CRASHES_TO_CONVICT, "quarantine",
            "run %s was quarantined after %u crashes", r->id, r->crashes);
    if (commit->status == RUN_WAITING)
        tally(SAW_PARKED);
}

static void claimed(const owner *o, const run_info *info)
{
    shadow_run *r = shadow_find(info->id);
    sim_trace("owner %d claims %s", (int)(o - owners), r->id);
    REQUIRE(r->holder == 0 || r->holder == o->life || !owners_is_alive(r->holder), "promise 9, one owner",
            "run %s was taken from a living owner", r->id);
    if (r->holder) {
        tally(SAW_TAKEOVER);
        r->causes++;
    }
    r->holder = o->life;
    r->epoch = info->epoch;
    r->crashes = info->crashes;
    r->status = RUN_RUNNING;
    r->acted = r->mismatched = false;
}

void shadow_written(const owner *o, const store_op *op)
{
    REQUIRE(op->result != STORE_FAILED && op->result != STORE_DAMAGED, "the store", "%s", op->why);
    if (op->type == OP_CLAIM) {
        for (size_t i = 0; i < op->claim.run_count; i++)
            claimed(o, &op->claim.runs[i].info);
        return;
    }
    shadow_run *r = shadow_find(op->commit.run);
    sim.digest = sim_mix(&sim.digest) ^ sim.random;
    if (op->result == STORE_OK)
        committed(o, &op->commit, r);
    else if (op->result == STORE_CONFLICT)
        tally(SAW_CONFLICT);
    else if (op->commit.epoch != r->epoch)
        tally(SAW_FENCED);
}

void shadow_launched(const owner *o, const effect *e)
{
    shadow_run *r = shadow_find(e->run);
    const shadow_call *call = call_of(r, val_int(&sim.arena, (int64_t)e->waiter->scope->cursor->id));
    const pawl_step_def *step = e->code;
    sim_trace("owner %d launches %s of %s", (int)(o - owners), e->name, r->id);
    REQUIRE(r->holder == o->life, "promise 9, one owner", "a former owner of %s launched %s", r->id, e->name);
    if (!call || e->attempt > call->attempt) {
        sim_violated("promise 2, intent first", "%s of run %s left before its record", e->name, r->id);
        return;
    }
    REQUIRE(!call->ended, "promise 1, a recorded step never runs", "%s of run %s was launched after its end",
            e->name, r->id);
    /* An attempt that may have acted is made again, for the result that its undo step needs. */
    bool settles_doubt = e->kind == EFFECT_PROBE || (step && step->undo && e->attempt > 1);
    REQUIRE(settles_doubt || !is_cancelled(call), "promise 5, nothing new starts",
            "%s of run %s was launched after a cancel", e->name, r->id);
    queues_check_launch(r);
    note_action(r);
    r->causes++;
}

void shadow_observe(const pawl_event *heard, void *data)
{
    (void)data;
    if (!heard->run)
        return;
    const shadow_run *r = shadow_find(heard->run);
    slice text = val_kind_of(heard->value) == VAL_STR ? val_slice(heard->value) : slice_of("");
    bool stored = true;
    if (heard->kind == PAWL_EVENT_RUN_ENDED)
        stored = status_ended(r->status);
    else if (heard->kind == PAWL_EVENT_ASKED)
        stored = map_get(&sim.requests, val_slice(val_get(heard->value, "id"))) != NULL;
    else if (heard->kind == PAWL_EVENT_STEP_ENDED && text.len > 2 && *text.data == '#')
        stored = place_at(pawl_as_str(pawl_strn(text.data + 1, text.len - 2)))->recorded;
    REQUIRE(stored, "promise 2, told after stored", "event %d of run %s came before its record", heard->kind,
            r->id);
    if (r->is_turn && (heard->kind == PAWL_EVENT_DELTA || heard->kind == PAWL_EVENT_RUN_ENDED))
        verdict_on_text(text.data, "an observer");
}
