#include "sdk/report/events.h"

#include "engine/shared/requests.h"
#include "engine/shared/status.h"
#include "sdk/audit/audit.h"
#include "sdk/report/report.h"

#include <pawl/agent.h>
#include <stdlib.h>

/* One read does no more, so that a long run does not hold up the readers of others. */
enum { SCAN_RECORDS = 1024 };

/* All that a mask looks at in a tree. */
typedef struct {
    node node;
    entry begin, end;
    arena arena;
} kept_check;

static slice call_key(const uint64_t *call)
{
    return (slice){(const char *)call, sizeof *call};
}

static void free_check(kept_check *k)
{
    if (k)
        arena_free(&k->arena);
    free(k);
}

static bool keep_record(kept_check *k, entry *e, const store_record *record)
{
    e->record = *record;
    e->record.body.data = arena_copy(&k->arena, record->body.data, record->body.len);
    return e->record.body.data != NULL;
}

static bool begin_check(event_reader *r, uint64_t call, const store_record *record)
{
    kept_check *k = calloc(1, sizeof *k);
    if (!k)
        return false;
    k->node = (node){call, .kind = CALL_CHECK, .begin = &k->begin, .parent = &k->node};
    free_check(map_remove(&r->checks.nodes, call_key(&call)));
    if (keep_record(k, &k->begin, record) && map_put(&r->checks.nodes, call_key(&k->node.id), k))
        return true;
    free_check(k);
    return false;
}

static bool scan_record(event_reader *r, arena *a, const store_record *record)
{
    if (record->type == RECORD_START)
        r->settings = val_copy(&r->kept, settings_of_start(a, record));
    if (record->type != RECORD_BEGIN && record->type != RECORD_END)
        return !r->kept.failed;
    uint64_t call = (uint64_t)val_int_or(record_field(a, record->body, BEGIN_CALL), 0);
    if (record->type == RECORD_BEGIN)
        return val_int_or(record_field(a, record->body, BEGIN_KIND), 0) != CALL_CHECK ||
               begin_check(r, call, record);
    kept_check *k = map_get(&r->checks.nodes, call_key(&call));
    if (k && val_len(val_get(record_field(a, record->body, END_RESULT), "matches")) > 0) {
        k->node.end = &k->end;
        return keep_record(k, &k->end, record);
    }
    if (k && !k->node.end)
        free_check(map_remove(&r->checks.nodes, call_key(&call)));
    return true;
}

static val read_records(pawl_host *h, arena *a, const char *run_id, uint64_t after, uint64_t limit,
                        store_record **records, size_t *count)
{
    store_reader reader = {a};
    store_result result = store_read(h->store, &reader, run_id, after + 1, limit, records, count);
    if (result == STORE_NOT_FOUND || (result == STORE_OK && *count == 0))
        return val_fail(a, "not_found", "run %s has been deleted", run_id);
    return result == STORE_OK ? NULL : host_store_failure(a, reader.problem.message);
}

static val scan(pawl_host *h, arena *out, event_reader *r)
{
    arena a = {0};
    store_record *records = NULL;
    size_t count = 0;
    val failure = val_copy(out, read_records(h, &a, r->run, r->scanned, SCAN_RECORDS, &records, &count));
    for (size_t i = 0; i < count && !failure; i++) {
        if (scan_record(r, &a, &records[i]) && !a.failed)
            r->scanned++;
        else
            failure = val_out_of_memory();
    }
    arena_free(&a);
    return failure;
}

static bool is_open_turn(const run_info *info)
{
    return strcmp(info->workflow, PAWL_AGENT) == 0 && info->status != RUN_COMPLETED;
}

bool events_await_checks(pawl_host *h, arena *a, const run_info *info)
{
    run_info above = *info;
    while (!is_open_turn(&above) && above.parent)
        if (host_find_run(h, a, above.parent, &above))
            return false;
    return is_open_turn(&above);
}

/* A turn's own input is its user's, and its result has been checked. */
static val withhold_child(pawl_host *h, arena *a, const run_info *info, val shown)
{
    if (!info->parent || !events_await_checks(h, a, info))
        return shown;
    shown = val_with(a, val_with(a, shown, "input", NULL), "output", val_null());
    return val_with(a, shown, "withheld", val_bool(true));
}

static val tell_begin(arena *a, const mask *m, slice body)
{
    uint64_t kind = (uint64_t)val_int_or(record_field(a, body, BEGIN_KIND), 0);
    return val_object(a, "event", val_str(a, "call.started"), "position", record_field(a, body, BEGIN_CALL),
                      "parent", record_field(a, body, BEGIN_PARENT), "kind",
                      val_str(a, kind < CALL_KIND_COUNT ? CALL_TRAITS[kind].name : "unknown"), "name",
                      mask_apply(m, a, record_field(a, body, BEGIN_NAME)), NULL);
}

static val tell_end(arena *a, const mask *m, slice body)
{
    val call = record_field(a, body, END_CALL);
    bool whole_run = val_int_or(call, 0) == 0;
    int64_t flags = val_int_or(record_field(a, body, END_FLAGS), 0);
    val state = val_str(a, flags & ENDED_CANCELLED ? "cancelled"
                           : flags & ENDED_FAILED  ? "failed"
                           : whole_run             ? "completed"
                                                   : "done");
    spend spent = spend_of(record_field(a, body, END_SPEND));
    if (!whole_run)
        return val_object(a, "event", val_str(a, "call.ended"), "position", call, "state", state, "cost",
                          val_int(a, spent.cost), "tokens", val_int(a, spend_tokens(spent)), NULL);
    val result = record_field(a, body, END_RESULT);
    result = result ? mask_apply(m, a, value_for_report(a, result)) : val_null();
    return val_object(a, "event", val_str(a, "run.ended"), "status", state, "output",
                      val_failed(result) ? val_null() : result, "error",
                      val_failed(result) ? result : val_null(), "cost", val_int(a, spent.cost), "tokens",
                      val_int(a, spend_tokens(spent)), "input_tokens", val_int(a, spent.input_tokens),
                      "output_tokens", val_int(a, spent.output_tokens), NULL);
}

static val tell_note(arena *a, const mask *m, slice body)
{
    val tag = record_field(a, body, NOTE_TAG), call = record_field(a, body, NOTE_CALL);
    val note = record_field(a, body, NOTE_VALUE);
    if (val_is_str(tag, "attempt"))
        return val_object(a, "event", val_str(a, "call.attempt"), "position", call, "attempt",
                          val_get(note, "number"), "state", val_get(note, "state"), NULL);
    if (val_is_str(tag, "child"))
        return val_object(a, "event", val_str(a, "call.child"), "position", call, "run", note, NULL);
    if (val_is_str(tag, "request"))
        return val_object(a, "event", val_str(a, "request.made"), "position", call, "request",
                          val_get(note, "id"), NULL);
    if (val_is_str(tag, "decision"))
        return val_object(a, "event", val_str(a, "request.decided"), "position", call, "request",
                          val_get(note, "id"), "state", val_get(note, "state"), "by",
                          mask_apply(m, a, val_get(note, "by")), NULL);
    return NULL;
}

/* NULL for the records that only the engine needs. */
static val tell(arena *a, const mask *m, const store_record *record)
{
    switch (record->type) {
    case RECORD_START:
        return val_object(a, "event", val_str(a, "run.started"), NULL);
    case RECORD_BEGIN:
        return tell_begin(a, m, record->body);
    case RECORD_END:
        return tell_end(a, m, record->body);
    case RECORD_NOTE:
        return tell_note(a, m, record->body);
    case RECORD_SIGNAL:
        return val_object(a, "event", val_str(a, "run.signalled"), "name",
                          mask_apply(m, a, record_field(a, record->body, SIGNAL_NAME)), NULL);
    case RECORD_REWIND:
        return val_object(a, "event", val_str(a, "run.rewound"), NULL);
    default:
        return NULL;
    }
}

static val tell_next(pawl_host *h, arena *a, event_reader *r, const run_info *info, uint64_t limit)
{
    store_record *records = NULL;
    size_t count = 0;
    val failure = read_records(h, a, r->run, r->after, limit, &records, &count);
    if (failure)
        return failure;
    mask m = mask_open(h, a, r->settings, &r->checks);
    val events = m.failure ? m.failure : val_list(a, NULL, 0);
    for (size_t i = 0; i < count && !val_failed(events); i++) {
        val told = tell(a, &m, &records[i]);
        if (!told)
            continue;
        if (val_get(told, "output"))
            told = withhold_child(h, a, info, told);
        told = val_with(a, told, "sequence", val_int(a, (int64_t)(r->after + i + 1)));
        events = val_append(a, events, val_with(a, told, "time", val_int(a, records[i].time_ms)));
    }
    mask_close(&m);
    if (a->failed)
        return val_out_of_memory();
    r->after += val_failed(events) ? 0 : count;
    return events;
}

val events_read(pawl_host *h, arena *a, event_reader *r, size_t limit)
{
    run_info info;
    val failure = host_find_run(h, a, r->run, &info);
    if (failure || (r->scanned < info.position && (failure = scan(h, a, r))))
        return failure;
    uint64_t untold = r->scanned >= info.position && r->after < info.position ? info.position - r->after : 0;
    val events =
        untold > 0 ? tell_next(h, a, r, &info, untold < limit ? untold : limit) : val_list(a, NULL, 0);
    r->turn = strcmp(info.workflow, PAWL_AGENT) == 0;
    r->caught_up = r->after >= info.position;
    r->ended = r->caught_up && status_ended(info.status);
    return events;
}

void events_close(event_reader *r)
{
    size_t cursor = 0;
    for (kept_check *k = NULL; (k = map_next(&r->checks.nodes, &cursor));)
        free_check(k);
    map_free(&r->checks.nodes);
    arena_free(&r->kept);
}

val events_bare_waits(arena *a, val waits)
{
    val bare = val_list(a, NULL, 0);
    for (size_t i = 0; i < val_len(waits); i++) {
        val wait = val_at(waits, i);
        bare = val_append(a, bare,
                          val_object(a, "id", val_get(wait, "id"), "kind", val_get(wait, "kind"), "name",
                                     val_get(wait, "name"), "run", val_get(wait, "run"), "until",
                                     val_get(wait, "until"), NULL));
    }
    return bare;
}

val events_standing(pawl_host *h, arena *a, const char *run_id)
{
    run_info info;
    val report = host_find_run(h, a, run_id, &info);
    if (report || val_failed(report = report_of(h, a, &info)))
        return report;
    return val_object(a, "status", val_get(report, "status"), "driven", val_get(report, "driven"),
                      "cancelling", val_get(report, "cancelling"), "waiting",
                      events_bare_waits(a, val_get(report, "waiting")), NULL);
}

static val masked_report(dossier *d)
{
    arena *a = &d->arena;
    val report = report_of(d->host, a, &d->info);
    if (val_failed(report))
        return report;
    report = val_with(a, report, "input", value_for_report(a, node_input(a, d->tree.root)));
    static const char *const MASKED[] = {"input", "output", "error"};
    for (size_t i = 0; i < COUNT_OF(MASKED); i++)
        report = val_with(a, report, MASKED[i], mask_apply(&d->mask, a, val_get(report, MASKED[i])));
    val waits = val_list(a, NULL, 0);
    for (val wait = NULL; (wait = val_at(val_get(report, "waiting"), val_len(waits)));)
        if (val_failed(waits = val_append(a, waits, mask_apply_to_wait(&d->mask, a, wait))))
            return waits;
    report = val_with(a, val_with(a, report, "waiting", waits), "session", val_get(d->settings, "session"));
    report = withhold_child(d->host, a, &d->info, report);
    return val_with(a, report, "sequence", val_int(a, (int64_t)d->info.position));
}

val events_report(pawl_host *h, const char *run_id)
{
    val report = dossier_read(h, __func__, run_id, masked_report, NULL);
    if (!val_failed_as(report, "store"))
        return report;
    /* A run whose records are damaged must still be seen, and says so itself. */
    val bare = pawl_report(h, run_id);
    return val_is_str(val_get(bare, "status"), "quarantined") ? bare : report;
}
