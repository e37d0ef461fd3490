#include "journal/runs/tables/lists.h"

#include "journal/base/limits.h"
#include "journal/runs/tables/head.h"
#include "journal/runs/txn/keys.h"

#include <stdlib.h>

static bool comes_after(const run_filter *filter, uint64_t number)
{
    return filter->after == 0 || (filter->newest_first ? number < filter->after : number > filter->after);
}

static bool has_room(const run_filter *filter, size_t count)
{
    return filter->limit == 0 || count < filter->limit;
}

static void add_number(txn *t, buf *numbers, uint64_t number)
{
    if (!buf_add(numbers, &number, sizeof number))
        txn_need(t, NULL);
}

/* Adds the numbers that end the keys with this prefix. */
static void add_listed(txn *t, kv_table table, const key *prefix, const run_filter *filter, buf *numbers)
{
    key from;
    key_add(key_begin(&from, 0), key_slice(prefix));
    key_add_number(&from, filter->newest_first && filter->after == 0 ? UINT64_MAX : filter->after);
    scan s = {table, key_slice(prefix), key_slice(&from), filter->newest_first};
    for (size_t count = 0; has_room(filter, count) && scan_next(t, &s);) {
        if (comes_after(filter, key_number(s.at.key, 0))) {
            add_number(t, numbers, key_number(s.at.key, 0));
            count++;
        }
    }
}

void lists_add_family(txn *t, const run_filter *filter, buf *numbers)
{
    key prefix;
    slice root = slice_of(filter->root);
    uint64_t number = 0;
    if (head_find_number(t, root, &number) && comes_after(filter, number))
        add_number(t, numbers, number);
    txn_forgive(t); /* the others can still be found */
    if (root.len <= LIMIT_ID_BYTES)
        add_listed(t, TABLE_LISTS, key_add_name(key_begin(&prefix, KEY_FAMILY), root), filter, numbers);
}

static void add_with_status(txn *t, run_status status, const run_filter *filter, buf *numbers)
{
    key prefix;
    key lane;
    if (status != RUN_QUEUED && status != RUN_RUNNING) {
        add_listed(t, TABLE_LISTS, status_prefix(&prefix, status), filter, numbers);
        return;
    }
    for (key_begin(&lane, status == RUN_QUEUED ? KEY_QUEUED_BY_WORKFLOW : KEY_OWNED); lane_next(t, &lane);) {
        key_add_number(key_add(key_begin(&prefix, 0), key_slice(&lane)), 0); /* these lanes have no times */
        add_listed(t, TABLE_DUE, &prefix, filter, numbers);
    }
}

static bool has_status(const run_filter *filter, run_status status)
{
    return filter->statuses == 0 || (filter->statuses & RUN_BIT(status));
}

/* A damaged run is listed wherever an index leads to it, so that it is seen. */
static void add_run(txn *t, const run_filter *filter, uint64_t number, buf *runs)
{
    run_head head;
    run_info info;
    bool whole = head_load(t, number, &head);
    if (whole && (!has_status(filter, head.status) ||
                  (filter->root && !slice_equal(head.root, slice_of(filter->root)))))
        return;
    if (whole)
        head_describe(t, &head, &info);
    else
        txn_damaged(t, "its head is missing");
    if (txn_forgive(t))
        head_describe_damage(t, number, whole ? &head : NULL, &info);
    if (txn_ok(t) && !buf_add(runs, &info, sizeof info))
        txn_need(t, NULL);
}

static void add_by_prefix(txn *t, const run_filter *filter, buf *runs)
{
    key last; /* describing a damaged run moves this table's cursor, so each step seeks anew */
    scan s = {.table = TABLE_IDS, .prefix = slice_of(filter->id_prefix)};
    while (s.prefix.len <= LIMIT_ID_BYTES && has_room(filter, BUF_COUNT(runs, run_info)) &&
           scan_next(t, &s) && s.at.key.len <= LIMIT_ID_BYTES) {
        slice value;
        key_add_name(key_begin(&last, 0), s.at.key);
        if (scan_value(t, &s, &value)) {
            add_run(t, filter, key_number(value, 0), runs);
        } else {
            run_info info;
            run_head known = {.id = s.at.key, .root = s.at.key};
            txn_blame(t, "run", known.id);
            txn_forgive(t);
            head_describe_damage(t, 0, &known, &info);
            buf_add(runs, &info, sizeof info); /* txn_hand_over checks it */
        }
        s.from = key_slice(&last);
        s.begun = false;
    }
}

static int rising(const void *a, const void *b)
{
    uint64_t left = *(const uint64_t *)a;
    uint64_t right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

static void add_in_order(txn *t, const run_filter *filter, buf *runs)
{
    buf numbers = {0};
    if (filter->root) {
        run_filter family = *filter;
        family.limit = filter->statuses ? 0 : filter->limit; /* any number of them may have another status */
        lists_add_family(t, &family, &numbers);
    }
    for (int status = 0; status < RUN_STATUS_COUNT && !filter->root; status++)
        if (has_status(filter, (run_status)status))
            add_with_status(t, (run_status)status, filter, &numbers);
    size_t count = BUF_COUNT(&numbers, uint64_t);
    if (count > 1)
        qsort(numbers.data, count, sizeof(uint64_t), rising);
    uint64_t previous = 0;
    for (size_t i = 0; i < count && has_room(filter, BUF_COUNT(runs, run_info)) && txn_ok(t); i++) {
        uint64_t number = BUF_ITEMS(&numbers, uint64_t)[filter->newest_first ? count - 1 - i : i];
        if (number != previous)
            add_run(t, filter, number, runs);
        previous = number;
    }
    buf_free(&numbers);
}

void lists_runs(txn *t, const run_filter *filter, run_info **runs, size_t *count)
{
    buf found = {0};
    if (filter->id_prefix)
        add_by_prefix(t, filter, &found);
    else
        add_in_order(t, filter, &found);
    size_t found_count = BUF_COUNT(&found, run_info);
    *runs = txn_hand_over(t, &found);
    *count = txn_ok(t) ? found_count : 0;
}

void lists_owned_with_mail(txn *t, const char ***ids, size_t *count)
{
    key lane;
    key_add_number(key_begin(&lane, KEY_OWNED_WITH_MAIL), t->kv.handle->owner);
    scan s = {.table = TABLE_DUE, .prefix = key_slice(&lane)};
    buf found = {0};
    while (scan_next(t, &s)) {
        slice id;
        if (scan_value(t, &s, &id)) {
            const char *copy = txn_copy(t, t->results, id).data;
            buf_add(&found, (const void *)&copy, sizeof copy);
        }
        txn_forgive(t); /* that run gets its commands with its next commit */
    }
    size_t found_count = BUF_COUNT(&found, const char *);
    *ids = txn_hand_over(t, &found);
    *count = txn_ok(t) ? found_count : 0;
}
