#include "engine/tree/record.h"

#include "engine/value/pack.h"

const call_traits CALL_TRAITS[CALL_KIND_COUNT] = {
    [CALL_WORKFLOW] = {"workflow", .scope = true},
    [CALL_STEP] = {"step", .whole = true},
    [CALL_COMMAND] = {"command", .whole = true},
    [CALL_MODEL] = {"model", .whole = true},
    [CALL_FACT] = {"fact", .whole = true},
    [CALL_SLEEP] = {"sleep", .whole = true},
    [CALL_RECEIVE] = {"receive", .whole = true},
    [CALL_SEND] = {"send", .whole = true},
    [CALL_SPEND] = {"spend", .whole = true},
    [CALL_DRAFT] = {"draft", .whole = true},
    [CALL_APPROVAL] = {"approval", .scope = true, .whole = true},
    [CALL_APPROVER] = {"approver", .scope = true},
    [CALL_CHILD] = {"child", .scope = true, .whole = true},
    [CALL_HEARING] = {"hearing", .scope = true},
    [CALL_SCOPE] = {"scope", .scope = true},
    [CALL_LOOP] = {"loop", .scope = true},
    [CALL_ITERATION] = {"iteration", .scope = true, .repeats = true},
    [CALL_FORK] = {"fork", .scope = true},
    [CALL_RACE] = {"race", .scope = true},
    [CALL_BRANCH] = {"branch", .scope = true, .parallel = true},
    [CALL_BUDGET] = {"budget", .scope = true},
    [CALL_CHECKPOINT] = {"checkpoint", .scope = true},
    [CALL_LLM] = {"llm", .scope = true},
    [CALL_ROUND] = {"round", .scope = true, .repeats = true},
    [CALL_TOOL] = {"tool", .scope = true, .parallel = true},
    [CALL_UNDO] = {"undo", .scope = true},
    [CALL_CHECK] = {"check", .scope = true, .whole = true},
    [CALL_SCHEDULE] = {"schedule", .whole = true},
};

slice record_body(arena *a, const val *fields, size_t count)
{
    while (count > 0 && val_is_null(fields[count - 1]))
        count--;
    slice body = val_packed_fields(a, fields, count);
    return a->failed ? (slice){0} : body;
}

slice record_end_body(arena *a, uint64_t call, const outcome *o)
{
    unsigned flags = o->flags & (ENDED_ONCE | ENDED_HALTED | ENDED_SIGNALLED | ENDED_CLEAN_UP);
    if (val_failed(o->result))
        flags |= ENDED_FAILED | (val_failed_as(o->result, "cancelled") ? ENDED_CANCELLED : 0);
    if (o->undo || o->queued)
        flags |= ENDED_NEEDED;
    val fields[END_FIELDS] = {val_int(a, (int64_t)call),
                              val_int(a, flags),
                              o->result,
                              spend_value(a, o->spent),
                              o->thread,
                              o->undo,
                              o->queued,
                              o->carried};
    return record_body(a, fields, END_FIELDS);
}

val record_field(arena *a, slice body, size_t index)
{
    val fields[END_FIELDS] = {0};
    INVARIANT(index < COUNT_OF(fields));
    if (body.len == 0 || !val_unpack_fields(a, body, fields, index + 1))
        return a->failed ? val_out_of_memory() : NULL;
    return fields[index];
}

static val present(val v)
{
    return val_is_null(v) ? NULL : v;
}

bool record_outcome(arena *a, slice body, outcome *o)
{
    val fields[END_FIELDS] = {0};
    bool read = val_unpack_fields(a, body, fields, END_FIELDS);
    *o = (outcome){.result = fields[END_RESULT] ? fields[END_RESULT] : val_null(),
                   .flags = (unsigned)val_int_or(fields[END_FLAGS], 0),
                   .spent = spend_of(fields[END_SPEND]),
                   .thread = present(fields[END_THREAD]),
                   .undo = present(fields[END_UNDO]),
                   .queued = present(fields[END_QUEUED]),
                   .carried = present(fields[END_CARRIED])};
    return read;
}
