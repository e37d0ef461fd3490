#include "engine/shared/message.h"

#include "engine/tree/record.h"
#include "engine/value/pack.h"

store_command message_start(arena *a, int64_t now_ms, const char *run, const char *workflow, val input,
                            val settings, val family)
{
    /* As one string, so that the store keeps a definition once for all the runs that share it. */
    val packed = val_len(settings) > 0 ? val_bytes(a, record_body(a, &settings, 1)) : NULL;
    val fields[START_FIELDS] = {input, packed, family};
    store_record *start = ARENA_NEW(a, store_record);
    if (start)
        *start = (store_record){RECORD_START, now_ms, record_body(a, fields, START_FIELDS)};
    return (store_command){COMMAND_START, arena_str(a, run), .workflow = arena_str(a, workflow),
                           .records = start, .record_count = 1};
}

store_command message_cancel(arena *a, const char *run, const char *reason)
{
    val text = val_text(a, slice_of(reason && *reason ? reason : "the run was cancelled"));
    return (store_command){COMMAND_CANCEL, arena_str(a, run), record_body(a, &text, 1)};
}

static store_command message(arena *a, const char *run, val call, const char *name, val value)
{
    val fields[MESSAGE_FIELDS] = {call, val_str(a, name), value};
    return (store_command){COMMAND_MESSAGE, arena_str(a, run), record_body(a, fields, MESSAGE_FIELDS)};
}

store_command message_signal(arena *a, const char *run, const char *name, val value)
{
    return message(a, run, NULL, name, value);
}

store_command message_note(arena *a, const char *run, uint64_t call, const char *tag, val value)
{
    return message(a, run, val_int(a, (int64_t)call), tag, value);
}

store_command message_wake(const char *run)
{
    return (store_command){COMMAND_MESSAGE, run, slice_of("")};
}

slice detail_pack(arena *a, const run_detail *detail)
{
    val fields[] = {spend_value(a, detail->spent),
                    detail->waiting,
                    detail->error,
                    detail->mark ? val_int(a, detail->mark) : NULL,
                    detail->shortages ? val_int(a, detail->shortages) : NULL,
                    detail->rest_until_ms ? val_int(a, detail->rest_until_ms) : NULL};
    return record_body(a, fields, COUNT_OF(fields));
}

run_detail detail_unpack(arena *a, slice packed)
{
    val fields[6] = {0};
    if (packed.len == 0 || !val_unpack_fields(a, packed, fields, COUNT_OF(fields)))
        return (run_detail){0};
    return (run_detail){spend_of(fields[0]),
                        val_len(fields[1]) > 0 ? fields[1] : NULL,
                        val_failed(fields[2]) ? fields[2] : NULL,
                        val_int_or(fields[3], 0),
                        val_int_or(fields[4], 0),
                        val_int_or(fields[5], 0)};
}
