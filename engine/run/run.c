#include "engine/run/run.h"

#include "engine/run/shortage.h"
#include "engine/run/trial.h"
#include "engine/scope/nest.h"
#include "engine/shared/status.h"
#include "engine/value/pack.h"

#include <stdlib.h>
#include <string.h>

void run_refuse_newer(run *r)
{
    run_trouble(r, FATE_BROKEN, val_fail(&r->arena, "store", "it " OF_NEWER_PAWL ", and retry it"));
}

static void check_tree(run *r, tree_result result)
{
    if (result == TREE_NO_MEMORY)
        run_trouble(r, FATE_DROPPED, NULL);
    else if (result == TREE_NEWER)
        run_refuse_newer(r);
    else if (result == TREE_MALFORMED)
        run_trouble(r, FATE_BROKEN, val_fail(&r->arena, "damaged", "its records do not fit together"));
}

bool run_has_begun(const run *r)
{
    return r->tree.next_id > 1;
}

static void keep_targets(run *r)
{
    arena *a = &r->batch.arena;
    val targets = val_get(r->settings, "notify");
    if (val_len(targets) > 0)
        run_change(r, (row_change){ROW_CREATE,
                                   .row = {arena_printf(a, TARGET_ROWS "%s", r->id),
                                           .body = record_body(a, &targets, 1)},
                                   r->id});
}

static void load(run *r, const claimed_run *claimed, const run_detail *detail)
{
    check_tree(r, tree_load(&r->tree, claimed->records, claimed->record_count));
    if (r->fate != FATE_GOING)
        return;
    val start[START_FIELDS] = {0};
    if (!val_unpack_fields(&r->arena, r->tree.root->begin->record.body, start, START_FIELDS)) {
        check_tree(r, r->arena.failed ? TREE_NO_MEMORY : TREE_MALFORMED);
        return;
    }
    if (record_edition_is_later(start[START_EDITION])) {
        run_refuse_newer(r);
        return;
    }
    r->packed_settings = start[START_SETTINGS];
    r->settings = record_field(&r->arena, val_slice(r->packed_settings), 0);
    r->family = start[START_FAMILY];
    val input = start[START_INPUT] ? start[START_INPUT] : val_null();
    if (claimed->info.epoch == 1 || !run_has_begun(r)) {
        run_emit(r, EVENT_RUN_STARTED, r->workflow, 0, input);
        keep_targets(r);
    }
    run_absorb(r, claimed->inbox, claimed->inbox_count);
    trial_judge(r, &claimed->info, detail);
    shortage_judge(r);
    nest_start_top(r, input);
}

run *run_new(stage *s, const claimed_run *claimed, bool checking)
{
    run *r = calloc(1, sizeof *r);
    if (!r)
        return NULL;
    const run_info *info = &claimed->info;
    r->stage = s;
    r->world = s->world;
    r->id = arena_str(&r->arena, info->id);
    r->workflow = arena_str(&r->arena, info->workflow);
    r->name = arena_str(&r->arena, info->name);
    r->root = arena_str(&r->arena, info->root);
    r->parent = arena_str(&r->arena, info->parent);
    run_detail detail = detail_unpack(&r->arena, info->detail);
    if (r->arena.failed) {
        run_free(r);
        return NULL;
    }
    r->created_ms = info->created_ms;
    r->number = info->number;
    r->spent = r->spent_written = detail.spent;
    r->shortages = detail.shortages > 0 ? detail.shortages : 0;
    r->rest_until_ms = detail.rest_until_ms;
    r->detail_changed = detail.waiting || detail.error;
    r->epoch = info->epoch;
    r->position = info->position;
    r->chain = info->chain;
    r->inbox_read = r->inbox_written = info->inbox_read;
    r->checking = r->tree.whole = checking;
    load(r, claimed, &detail);
    return r;
}

static void batch_free(batch *b)
{
    arena_free(&b->arena);
    buf_free(&b->records);
    buf_free(&b->blobs);
    buf_free(&b->commands);
    buf_free(&b->changes);
    buf_free(&b->events);
}

void run_free(run *r)
{
    scope_abandon_all(r);
    list_remove(&r->ready_link);
    list_remove(&r->timer_link);
    tree_free(&r->tree);
    batch_free(&r->batch);
    arena_free(&r->answers);
    arena_free(&r->arena);
    free(r);
}

static void apply_last(run *r)
{
    const buf *records = &r->batch.records;
    if (r->fate != FATE_GOING)
        return;
    const store_record *last = &BUF_ITEMS(records, store_record)[BUF_COUNT(records, store_record) - 1];
    tree_result result = tree_apply(&r->tree, &r->batch.arena, last);
    INVARIANT(result == TREE_OK || result == TREE_NO_MEMORY);
    check_tree(r, result);
}

static void stage_at(run *r, record_type type, slice body, int64_t time_ms)
{
    store_record record = {(uint8_t)type, time_ms, body};
    if (!body.data || !buf_add(&r->batch.records, &record, sizeof record))
        run_trouble(r, FATE_DROPPED, NULL);
}

static void absorb_message(run *r, slice body, int64_t sent_ms)
{
    val fields[MESSAGE_FIELDS] = {0};
    arena *a = &r->batch.arena;
    if (body.len == 0 || !val_unpack_fields(a, body, fields, MESSAGE_FIELDS)) {
        scope_wake_all(r->top);
    } else if (val_is_null(fields[MESSAGE_CALL])) {
        /* With the time at which it was sent, which decides races and timeouts however late it is read. */
        stage_at(r, RECORD_SIGNAL, record_body(a, &fields[MESSAGE_NAME], SIGNAL_FIELDS), sent_ms);
        apply_last(r);
        scope_wake_waiting(r, WAIT_SIGNAL, val_str_or(fields[MESSAGE_NAME], ""));
    } else {
        node *n = tree_find(&r->tree, (uint64_t)val_int_or(fields[MESSAGE_CALL], -1));
        if (!n)
            return;
        run_note(r, n, val_str_or(fields[MESSAGE_NAME], ""), fields[MESSAGE_VALUE]);
        scope_wake(n->waiter);
    }
}

void run_absorb(run *r, const inbox_entry *inbox, size_t count)
{
    for (size_t i = 0; i < count && r->fate == FATE_GOING && !r->tree.root->end; i++) {
        if (inbox[i].type == COMMAND_CANCEL)
            scope_cancel_call(r, r->tree.root, record_field(&r->batch.arena, inbox[i].body, 0));
        else if (inbox[i].type == COMMAND_MESSAGE)
            absorb_message(r, inbox[i].body, inbox[i].time_ms);
        else
            run_refuse_newer(r);
        r->inbox_read++;
        r->poked = true;
    }
}

void run_make_ready(run *r)
{
    if (!r->ready_link.in)
        list_push(&r->stage->ready, &r->ready_link);
}

bool run_is_held_back(const run *r)
{
    return r->stage->draining || (r->stage->stand && r->stage->stand != r);
}

int64_t run_now(const run *r)
{
    return r->world->now_ms(r->world->data);
}

const char *run_derive_id(const run *r, arena *a, uint64_t call_id, char purpose, uint64_t round)
{
    char *id = arena_alloc(a, DERIVED_ID_LEN + 1);
    if (id)
        id_derive(r->id, (id_source){r->created_ms, call_id, purpose, round}, id);
    return id ? id : "";
}

void run_trouble(run *r, run_fate fate, val why)
{
    if (r->fate != FATE_GOING)
        return;
    r->fate = fate;
    r->trouble = val_copy(&r->arena, why);
}

bool run_out_of_memory(const run *r)
{
    const batch *b = &r->batch;
    return r->arena.failed || b->arena.failed || b->records.failed || b->blobs.failed || b->commands.failed ||
           b->changes.failed || b->events.failed;
}

void run_stage(run *r, record_type type, slice body)
{
    stage_at(r, type, body, run_now(r));
}

void run_append(run *r, record_type type, slice body)
{
    run_stage(r, type, body);
    apply_last(r);
    r->progressed |= type == RECORD_END;
}

slice run_note_body(run *r, const node *n, const char *tag, val value, const node *by)
{
    arena *a = &r->batch.arena;
    val fields[NOTE_FIELDS] = {val_int(a, (int64_t)n->id), val_str(a, tag), value,
                               by ? val_int(a, (int64_t)by->id) : NULL};
    return value == val_out_of_memory() ? (slice){0} : record_body(a, fields, NOTE_FIELDS);
}

void run_note(run *r, const node *n, const char *tag, val value)
{
    run_note_by(r, n, tag, value, NULL);
}

void run_note_by(run *r, const node *n, const char *tag, val value, const node *by)
{
    run_append(r, RECORD_NOTE, run_note_body(r, n, tag, value, by));
}

void run_send(run *r, store_command command)
{
    buf_add(&r->batch.commands, &command, sizeof command);
}

void run_change(run *r, row_change change)
{
    if (change.row.key)
        buf_add(&r->batch.changes, &change, sizeof change);
}

void run_keep_blob(run *r, store_blob blob)
{
    buf_add(&r->batch.blobs, &blob, sizeof blob);
}

void run_emit(run *r, event_kind kind, const char *name, int64_t attempt, val value)
{
    if (!(r->world->heard & EVENT_BIT(kind)))
        return;
    event e = {kind,       r->id, arena_str(&r->batch.arena, name), attempt, val_copy(&r->batch.arena, value),
               r->settings};
    buf_add(&r->batch.events, &e, sizeof e);
}

void run_announce(run *r, run_status status, uint64_t round, val about)
{
    if (!val_get(r->settings, "notify") && status != RUN_QUARANTINED)
        return;
    const char *occasion = run_derive_id(r, &r->batch.arena, status, 'n', round);
    r->world->announce(r->world->data, r, status_name(status), occasion, about);
}

void run_bill(run *r, spend spent)
{
    spend_add(&r->spent, spent);
    r->detail_changed |= !spend_is_zero(spent);
}

batch_mark run_mark(const run *r)
{
    const batch *b = &r->batch;
    return (batch_mark){b->records.len, b->commands.len, b->changes.len, b->events.len};
}

void run_settle_guard(run *r, bool accepted)
{
    batch *b = &r->batch;
    batch_mark mark = r->guard.mark;
    if (!accepted) {
        buf_truncate(&b->records, mark.records);
        buf_truncate(&b->commands, mark.commands);
        buf_truncate(&b->changes, mark.changes);
        buf_truncate(&b->events, mark.events);
    } else if (b->records.len > mark.records) {
        apply_last(r);
    }
    r->guard.accepted = accepted;
    r->guard.status = RUN_RUNNING;
}

void run_clear_batch(run *r)
{
    batch *b = &r->batch;
    arena_clear(&b->arena);
    buf *arrays[] = {&b->records, &b->blobs, &b->commands, &b->changes, &b->events};
    for (size_t i = 0; i < COUNT_OF(arrays); i++) {
        if (arrays[i]->failed)
            buf_free(arrays[i]);
        buf_truncate(arrays[i], 0);
    }
}

static void foresee(store_row *row, const row_change *change)
{
    bool exists = row->version > 0;
    if (change->action == ROW_PUT || (change->action == ROW_CREATE && !exists)) {
        uint64_t version = row->version;
        *row = change->row;
        row->version = version + 1;
    } else if (change->action == ROW_DELETE) {
        *row = (store_row){.key = row->key};
    } else if (exists && change->action != ROW_CREATE) {
        int64_t amount = change->row.count;
        row->count = add_saturating(row->count, change->action == ROW_TAKE ? -amount : amount);
        row->version++;
    }
}

store_row run_read_row(run *r, arena *a, const char *key)
{
    store_reader reader = {a};
    store_row row = {0};
    store_result result = r->world->get_row(r->world->data, &reader, key, &row);
    if (result != STORE_OK)
        row = (store_row){0};
    if (result != STORE_OK && result != STORE_NOT_FOUND)
        run_trouble(r, result == STORE_DAMAGED ? FATE_BROKEN : FATE_DROPPED,
                    val_fail(a, "store", "%s", reader.problem.message));
    const row_change *changes = BUF_ITEMS(&r->batch.changes, row_change);
    for (size_t i = 0; i < BUF_COUNT(&r->batch.changes, row_change); i++)
        if (strcmp(changes[i].row.key, key) == 0)
            foresee(&row, &changes[i]);
    if (row.body.data)
        row.body.data = arena_copy(a, row.body.data, row.body.len);
    row.key = key;
    return row;
}
