#include "journal/runs/write/copying.h"

#include "journal/backend.h"
#include "journal/runs/tables/inbox.h"
#include "journal/runs/tables/log.h"
#include "journal/runs/tables/rows.h"
#include "journal/runs/txn/counters.h"
#include "journal/runs/txn/keys.h"

#include <stdio.h>
#include <string.h>

#define DEAD_OWNER (UINT64_C(1) << 62) /* above every number that a handle is given */

void seal_read(txn *t, char text[STORE_SEAL_BYTES + 1])
{
    key k;
    slice value;
    text[0] = '\0';
    if (txn_get(t, TABLE_HOT, key_begin(&k, KEY_SEAL), &value))
        (void)snprintf(text, STORE_SEAL_BYTES + 1, "%.*s", (int)value.len, value.data);
    else if (txn_forgive(t))
        (void)snprintf(text, STORE_SEAL_BYTES + 1, "this store was sealed, and its seal is damaged");
}

bool seal_change(txn *t, const char *from, const char *to)
{
    key k;
    char text[STORE_SEAL_BYTES + 1];
    seal_read(t, text);
    if (strcmp(text, from) != 0)
        return false;
    if (*to)
        txn_put(t, TABLE_HOT, key_begin(&k, KEY_SEAL), slice_of(to));
    else
        txn_remove(t, TABLE_HOT, key_begin(&k, KEY_SEAL));
    return true;
}

static row_change dump_row(txn *t, const scan *s)
{
    row_change row = {ROW_CREATE};
    run_head head;
    slice value;
    if (!scan_value(t, s, &value)) {
        txn_blame(t, "row", s->at.key);
        return row;
    }
    rows_decode(t, s->at.key, value, &row.row);
    uint64_t number = rows_purged_with(t, value);
    if (number && head_load(t, number, &head))
        row.purge_with = txn_copy(t, t->results, head.id).data;
    return row;
}

void dump_rows(txn *t, const char *after, size_t limit, row_change **rows, size_t *count)
{
    key past;
    key_add_name(key_begin(&past, 0), (slice){after, strnlen(after, STORE_ROW_KEY_BYTES)});
    scan s = {TABLE_ROWS, slice_of(""), key_slice(&past)};
    buf found = {0};
    while ((limit == 0 || BUF_COUNT(&found, row_change) < limit) && scan_next(t, &s)) {
        row_change row = dump_row(t, &s);
        buf_add(&found, &row, sizeof row);
    }
    size_t found_count = BUF_COUNT(&found, row_change);
    *rows = txn_hand_over(t, &found);
    *count = txn_ok(t) ? found_count : 0;
}

static void add_commands(txn *t, run_head *head, const store_restore *restore)
{
    int64_t now_ms = t->now_ms;
    for (size_t i = 0; i < restore->inbox_count; i++) {
        t->now_ms = restore->inbox[i].time_ms;
        inbox_add(t, head, &(store_command){restore->inbox[i].type, .body = restore->inbox[i].body});
    }
    t->now_ms = now_ms;
}

/* `before` is NULL for the run's first part. */
static void restore_run(txn *t, const store_restore *restore, const run_head *before)
{
    run_head head = before ? *before
                           : (run_head){.state = state_of_copy(restore->run, DEAD_OWNER),
                                        .detail = body_store(t, restore->run->detail)};
    uint64_t last_run = counters_next_run(t) - 1;
    t->counters.last_run = last_run > head.number ? last_run : head.number;
    log_append(t, &head, restore->records, restore->record_count, NULL, restore->blobs, restore->blob_count);
    add_commands(t, &head, restore);
    head_save(t, before, &head);
}

/* *exists tells whether `head` was filled in. */
static store_result find_place(txn *t, const store_restore *restore, run_head *head, bool *exists)
{
    *exists = head_find(t, slice_of(restore->run->id), head);
    if (*exists ? head->number != restore->run->number : head_load(t, restore->run->number, head))
        return STORE_EXISTS;
    return restore->position == (*exists ? head->position : 0) ? STORE_OK : STORE_FENCED;
}

store_result apply_restore(txn *t, store_op *op)
{
    const store_restore *restore = &op->restore;
    run_head before;
    bool exists = false;
    blob_plan blobs = {0};
    row_plan rows = {0};
    store_result result = restore->run ? find_place(t, restore, &before, &exists) : STORE_OK;
    if (result == STORE_OK)
        result = blobs_plan(t, &blobs, restore->blobs, restore->blob_count);
    if (result == STORE_OK)
        result = rows_plan(t, &rows, &blobs, restore->rows, restore->row_count);
    if (result == STORE_OK && txn_ok(t)) {
        size_t loose_count = restore->run ? 0 : restore->blob_count;
        if (restore->run)
            restore_run(t, restore, exists ? &before : NULL);
        for (size_t i = 0; i < loose_count; i++)
            blob_store(t, &restore->blobs[i]);
        rows_keep_versions(&rows);
        rows_write(t, &rows);
        for (size_t i = 0; i < loose_count; i++)
            blob_release(t, restore->blobs[i].id);
    }
    map_free(&blobs.blobs);
    map_free(&rows.rows);
    return result;
}
