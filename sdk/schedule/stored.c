#include "sdk/schedule/stored.h"

#include "engine/tree/record.h"
#include "engine/value/pack.h"

enum { DEFINITION, SOURCE, LAST_RUN, LAST_TIME, FIELD_COUNT };
enum { STAMP_LEN = 12 };

const char *schedule_key(arena *a, const char *name)
{
    const char *key = arena_printf(a, SCHEDULE_ROWS "%s", name);
    return key ? key : "";
}

const char *schedule_tick_key(arena *a, const schedule *s)
{
    char stamp[STAMP_LEN + 1];
    digest d = hash_digest(&s->packed, 1);
    digest_text(&d, stamp, STAMP_LEN);
    const char *key = arena_printf(a, TICK_ROWS "%016lld/%s/%s", (long long)s->next_ms, stamp, s->name);
    return key ? key : "";
}

schedule schedule_of_row(arena *a, const char *name, const store_row *row)
{
    val fields[FIELD_COUNT] = {0};
    if (row->version == 0)
        return (schedule){name};
    val_unpack_fields(a, row->body, fields, FIELD_COUNT);
    slice packed = val_slice(fields[DEFINITION]);
    return (schedule){name,           row->version, packed,           record_field(a, packed, 0),
                      fields[SOURCE], row->count,   fields[LAST_RUN], fields[LAST_TIME]};
}

store_result schedule_read(store *from, store_reader *r, const char *name, schedule *s)
{
    store_row row = {0};
    store_result result = store_get_row(from, r, schedule_key(r->arena, name), &row);
    *s = schedule_of_row(r->arena, name, result == STORE_OK ? &row : &(store_row){0});
    return result == STORE_NOT_FOUND ? STORE_OK : result;
}

schedule schedule_define(arena *a, const schedule *old, val definition, const timing *t, val source,
                         int64_t now_ms)
{
    schedule s = *old;
    s.definition = definition;
    s.packed = record_body(a, &definition, 1);
    s.source = source;
    if (old->version == 0 || !definition_same_times(old->definition, definition))
        s.next_ms = timing_next(t, now_ms);
    return s;
}

schedule_changes schedule_change(arena *a, const schedule *old, const schedule *next)
{
    schedule_changes changes = {0};
    row_change *own = &changes.items[changes.count++];
    *own = (row_change){
        next ? ROW_PUT : ROW_DELETE, ROW_REQUIRE_VERSION, {schedule_key(a, old->name), old->version}};
    if (old->version > 0)
        changes.items[changes.count++] =
            (row_change){ROW_DELETE, ROW_REQUIRE_VERSION, {schedule_tick_key(a, old), 1}};
    if (!next)
        return changes;
    const val fields[FIELD_COUNT] = {val_bytes(a, next->packed), next->source, next->last_run, next->last_ms};
    own->row.count = next->next_ms;
    own->row.body = record_body(a, fields, FIELD_COUNT);
    changes.items[changes.count++] = (row_change){ROW_PUT, .row = {schedule_tick_key(a, next)}};
    return changes;
}

static val word_in(arena *a, val definition, const char *key, const char *usual)
{
    return val_str(a, val_str_or(val_get(definition, key), usual));
}

val schedule_view(arena *a, const schedule *s)
{
    val d = s->definition, expression = val_get(d, "cron");
    return val_object(a, "name", val_str(a, s->name), "cron", expression, "zone",
                      expression ? word_in(a, d, "zone", "UTC") : NULL, "every_ms", val_get(d, "every_ms"),
                      "catch_up", word_in(a, d, "catch_up", CATCH_UP_WORDS[0]), "overlap",
                      word_in(a, d, "overlap", OVERLAP_WORDS[0]), "workflow", val_get(d, "workflow"), "agent",
                      val_get(val_get(val_get(d, "settings"), "agent"), "name"), "source", s->source, "next",
                      val_int(a, s->next_ms), "last", val_or_null(s->last_ms), "last_run",
                      val_or_null(s->last_run), NULL);
}
