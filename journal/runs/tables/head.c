/* The head of a running run is in TABLE_HOT under its id, so that a commit finds it in one lookup, and
 * the heads that change share a few pages however many runs are parked. Meanwhile TABLE_RUNS keeps the
 * head as it was claimed, which serves only to lead there. */
#include "journal/runs/tables/head.h"

#include "journal/base/limits.h"
#include "journal/runs/tables/held.h"
#include "journal/runs/txn/keys.h"

#include <inttypes.h>
#include <string.h>

enum { HEAD_FIELDS = 7 + BODY_FIELDS, HEAD_NUMBERS = 15, MOST_INDEX_KEYS = 4 };

typedef struct {
    kv_table table;
    key key;
} index_key;

static const key *running_key(key *k, slice id)
{
    return key_add(key_begin(k, KEY_RUNNING_HEAD), id);
}

static const key *number_key(key *k, uint64_t number)
{
    return key_add_number(key_begin(k, 0), number);
}

static void pack_unless_equal(txn *t, slice bytes, slice usual)
{
    pack_bytes(t, slice_equal(bytes, usual) ? (slice){0} : bytes);
}

static slice take_or(fields *f, slice usual)
{
    slice bytes = take_bytes(f);
    return bytes.len ? bytes : usual;
}

/* `id_in_key` is empty if the key does not hold it. */
static void put_head(txn *t, kv_table table, const key *k, slice id_in_key, const run_head *head)
{
    pack_begin(t, HEAD_FIELDS);
    pack_unless_equal(t, head->id, id_in_key);
    pack_bytes(t, head->workflow);
    pack_unless_equal(t, head->name, head->workflow);
    pack_bytes(t, head->parent);
    pack_unless_equal(t, head->root, head->parent.len ? head->parent : head->id);
    const uint64_t numbers[HEAD_NUMBERS] = {head->number,
                                            head->status,
                                            head->cancel_requested,
                                            head->crashes,
                                            head->owner,
                                            head->epoch,
                                            head->position,
                                            head->replay_from,
                                            head->inbox_read,
                                            head->inbox_written,
                                            head->last_entry,
                                            head->last_milestone,
                                            (uint64_t)head->created_ms,
                                            (uint64_t)head->updated_ms - (uint64_t)head->created_ms,
                                            (uint64_t)head->wake_ms};
    pack_numbers(t, numbers, HEAD_NUMBERS);
    pack_digest(t, &head->chain);
    pack_body(t, head->detail);
    pack_put(t, table, k);
}

static bool get_head(txn *t, kv_table table, const key *k, slice id_in_key, run_head *head)
{
    fields f;
    if (!unpack_get(t, table, k, &f))
        return false;
    head->id = take_or(&f, id_in_key);
    head->workflow = take_bytes(&f);
    head->name = take_or(&f, head->workflow);
    head->parent = take_bytes(&f);
    head->root = take_or(&f, head->parent.len ? head->parent : head->id);
    uint64_t numbers[HEAD_NUMBERS];
    take_numbers(&f, numbers, HEAD_NUMBERS);
    const uint64_t *next = numbers;
    head->number = *next++;
    uint64_t status = *next++;
    head->status = (run_status)status;
    head->cancel_requested = *next++ != 0;
    head->crashes = (uint32_t)*next++;
    head->owner = *next++;
    head->epoch = *next++;
    head->position = *next++;
    head->replay_from = *next++;
    head->inbox_read = *next++;
    head->inbox_written = *next++;
    head->last_entry = *next++;
    head->last_milestone = *next++;
    head->created_ms = (int64_t)*next++;
    head->updated_ms = (int64_t)((uint64_t)head->created_ms + *next++);
    head->wake_ms = (int64_t)*next++;
    head->chain = take_digest(&f);
    head->detail = take_body(&f);
    if (status >= RUN_STATUS_COUNT || head->id.len > LIMIT_ID_BYTES || head->workflow.len > LIMIT_ID_BYTES ||
        head->root.len > LIMIT_ID_BYTES || head->replay_from == 0 || head->inbox_read > head->inbox_written)
        txn_damaged(t, "its head makes no sense");
    return txn_ok(t);
}

bool head_load(txn *t, uint64_t number, run_head *head)
{
    key k;
    if (!get_head(t, TABLE_RUNS, number_key(&k, number), slice_of(""), head))
        return false;
    return head->status != RUN_RUNNING || get_head(t, TABLE_HOT, running_key(&k, head->id), head->id, head) ||
           txn_damaged(t, "its head is missing");
}

bool head_find_number(txn *t, slice id, uint64_t *number)
{
    key k;
    slice value;
    if (id.len == 0 || id.len > LIMIT_ID_BYTES ||
        !txn_get_for_sure(t, TABLE_IDS, key_add(key_begin(&k, 0), id), &value))
        return false;
    *number = key_number(value, 0);
    return true;
}

bool head_find(txn *t, slice id, run_head *head)
{
    key k;
    uint64_t number = 0;
    if (id.len > LIMIT_ID_BYTES || !txn_ok(t))
        return false;
    if (held_find(t, id, head) || get_head(t, TABLE_HOT, running_key(&k, id), id, head))
        return true;
    if (head_find_number(t, id, &number) &&
        (head_load(t, number, head) || txn_damaged(t, "its head is missing")))
        return true;
    return txn_blame(t, "run", id);
}

key *status_prefix(key *k, run_status status)
{
    return key_add(key_begin(k, KEY_STATUS), (slice){&(char){(char)status}, 1});
}

static key *next_key(index_key *keys, size_t *count, kv_table table)
{
    keys[*count].table = table;
    return &keys[(*count)++].key;
}

static void end_lane(key *lane, const run_head *head)
{
    key_add_number(key_add_number(lane, (uint64_t)head->wake_ms), head->number);
}

static size_t list_index_keys(const run_head *head, index_key keys[MOST_INDEX_KEYS])
{
    size_t count = 0;
    if (!head)
        return 0;
    if (head->status != RUN_QUEUED && head->status != RUN_RUNNING) /* their lanes list those */
        key_add_number(status_prefix(next_key(keys, &count, TABLE_LISTS), head->status), head->number);
    if (head->parent.len > 0) {
        key *family = key_begin(next_key(keys, &count, TABLE_LISTS), KEY_FAMILY);
        key_add_number(key_add_name(family, head->root), head->number);
    }
    if (head->status == RUN_RUNNING) {
        end_lane(key_add_number(key_begin(next_key(keys, &count, TABLE_DUE), KEY_OWNED), head->owner), head);
        if (state_has_mail(&head->state)) {
            key *lane = key_begin(next_key(keys, &count, TABLE_DUE), KEY_OWNED_WITH_MAIL);
            end_lane(key_add_number(lane, head->owner), head);
        }
    } else if (head->status == RUN_QUEUED || head->wake_ms > 0) {
        bool queued = head->status == RUN_QUEUED;
        key *lane = next_key(keys, &count, TABLE_DUE);
        key_begin(lane, queued ? KEY_QUEUED_BY_WORKFLOW : KEY_TIMER_BY_WORKFLOW);
        end_lane(key_add_name(lane, head->workflow), head);
        lane = key_begin(next_key(keys, &count, TABLE_DUE), queued ? KEY_QUEUED_BY_ROOT : KEY_TIMER_BY_ROOT);
        end_lane(key_add_name(lane, head->root), head);
    }
    return count;
}

static bool is_among(const index_key *wanted, const index_key *keys, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (keys[i].table == wanted->table && slice_equal(key_slice(&keys[i].key), key_slice(&wanted->key)))
            return true;
    return false;
}

static void put_index_key(txn *t, const index_key *entry, const run_head *head)
{
    key value;
    key_begin(&value, 0);
    if (entry->table == TABLE_DUE && entry->key.bytes[0] == KEY_OWNED_WITH_MAIL)
        key_add(&value, head->id);
    else if (entry->table == TABLE_DUE)
        key_add(key_add_name(&value, head->workflow), head->root);
    txn_put(t, entry->table, &entry->key, key_slice(&value));
}

void lane_value_split(slice value, slice *workflow, slice *root)
{
    *workflow = (slice){value.data, strnlen(value.data, value.len)};
    size_t skipped = workflow->len < value.len ? workflow->len + 1 : value.len;
    *root = (slice){value.data + skipped, value.len - skipped};
}

bool lane_next(txn *t, key *lane)
{
    const char kind = lane->bytes[0];
    key past;
    key_add(key_begin(&past, 0), key_slice(lane));
    if (lane->len > 1)
        key_add_number(key_add_number(&past, UINT64_MAX), UINT64_MAX);
    scan entries = {.table = TABLE_DUE, .prefix = {&kind, 1}, .from = key_slice(&past)};
    while (scan_next_or_removed(t, &entries)) {
        if (entries.at.key.len <= 1 + LANE_SUFFIX_BYTES)
            continue;
        slice name = {entries.at.key.data, entries.at.key.len - LANE_SUFFIX_BYTES};
        if (slice_is_below(key_slice(lane), name)) /* damaged keys must not lead in a circle */
            return key_add(key_begin(lane, 0), name) != NULL;
    }
    return false;
}

static void update_indexes(txn *t, const run_head *before, const run_head *after)
{
    if (before && after && before->status == after->status && before->owner == after->owner &&
        before->wake_ms == after->wake_ms && state_has_mail(&before->state) == state_has_mail(&after->state))
        return;
    index_key old_keys[MOST_INDEX_KEYS];
    index_key new_keys[MOST_INDEX_KEYS];
    size_t old_count = list_index_keys(before, old_keys);
    size_t new_count = list_index_keys(after, new_keys);
    for (size_t i = 0; i < old_count; i++)
        if (!is_among(&old_keys[i], new_keys, new_count))
            txn_remove(t, old_keys[i].table, &old_keys[i].key);
    for (size_t i = 0; i < new_count; i++)
        if (!is_among(&new_keys[i], old_keys, old_count))
            put_index_key(t, &new_keys[i], after);
}

void head_save(txn *t, const run_head *before, const run_head *head)
{
    key k;
    key number;
    bool was_running = before && before->status == RUN_RUNNING;
    bool is_running = head->status == RUN_RUNNING;
    if (is_running)
        put_head(t, TABLE_HOT, running_key(&k, head->id), head->id, head);
    else if (was_running)
        txn_remove(t, TABLE_HOT, running_key(&k, head->id));
    if (!is_running || !was_running)
        put_head(t, TABLE_RUNS, number_key(&number, head->number), slice_of(""), head);
    if (!before)
        txn_put(t, TABLE_IDS, key_add(key_begin(&k, 0), head->id),
                key_slice(number_key(&number, head->number)));
    update_indexes(t, before, head);
    if (txn_ok(t) && is_running && head->owner == t->kv.handle->owner)
        held_keep(t, head);
    else if (was_running)
        held_drop(t, head->id);
}

void head_remove(txn *t, const run_head *head)
{
    key k;
    held_drop(t, head->id);
    if (head->status == RUN_RUNNING)
        txn_remove(t, TABLE_HOT, running_key(&k, head->id));
    txn_remove(t, TABLE_RUNS, number_key(&k, head->number));
    txn_remove(t, TABLE_IDS, key_add(key_begin(&k, 0), head->id));
    update_indexes(t, head, NULL);
    body_release(t, head->detail);
}

static void remove_keys_of(txn *t, kv_table table, char kind, uint64_t number)
{
    key prefix;
    key found;
    scan s = {.table = table, .prefix = key_slice(key_begin(&prefix, kind))};
    while (scan_next(t, &s)) {
        if (key_number(s.at.key, 0) != number)
            continue;
        if (!txn_remove(t, table, key_add(key_begin(&found, 0), s.at.key)))
            txn_damaged(t, "an index is out of order");
        s.from = key_slice(&found);
        s.begun = false;
    }
}

bool head_search(txn *t, slice id, run_head *head)
{
    for (uint64_t number = 0; number < UINT64_MAX; number++) {
        key from;
        scan s = {TABLE_RUNS, slice_of(""), key_slice(number_key(&from, number))};
        if (!scan_next(t, &s) || key_number(s.at.key, 0) < number ||
            (number = key_number(s.at.key, 0)) == UINT64_MAX)
            break;
        if (head_load(t, number, head) && slice_equal(head->id, id))
            return true;
        txn_forgive(t);
    }
    return false;
}

void head_remove_damaged_id(txn *t, uint64_t number)
{
    key found;
    slice value;
    for (scan s = {.table = TABLE_IDS, .prefix = slice_of("")}; scan_next(t, &s);) {
        if (key_number(s.at.value, 1) == number && !scan_value(t, &s, &value) && txn_forgive(t)) {
            txn_remove(t, TABLE_IDS, key_add(key_begin(&found, 0), s.at.key));
            return;
        }
    }
}

void head_remove_damaged(txn *t, slice id, uint64_t number)
{
    key k;
    held_drop(t, id);
    txn_remove(t, TABLE_HOT, running_key(&k, id));
    txn_remove(t, TABLE_RUNS, number_key(&k, number));
    txn_remove(t, TABLE_IDS, key_add(key_begin(&k, 0), id));
    remove_keys_of(t, TABLE_LISTS, KEY_STATUS, number);
    remove_keys_of(t, TABLE_LISTS, KEY_FAMILY, number);
    remove_keys_of(t, TABLE_DUE, 0, number);
}

void head_check_indexes(txn *t, const run_head *head)
{
    uint64_t number = 0;
    if (!head_find_number(t, head->id, &number) || number != head->number)
        txn_damaged(t, "its id does not lead to it");
    index_key keys[MOST_INDEX_KEYS];
    size_t count = list_index_keys(head, keys);
    slice value;
    for (size_t i = 0; i < count; i++)
        if (!txn_get(t, keys[i].table, &keys[i].key, &value))
            txn_damaged(t, "it is missing from an index");
}

static void describe_without_detail(txn *t, const run_head *head, run_info *info)
{
    txn_need(t, state_describe(&head->state, t->results, info) ? info : NULL);
    info->owned = head->status == RUN_RUNNING && txn_owner_is_alive(t, head->owner);
}

void head_describe(txn *t, const run_head *head, run_info *info)
{
    describe_without_detail(t, head, info);
    info->detail = body_load(t, head->detail);
    txn_blame(t, "run", head->id);
}

/* Slow, but only a damaged run needs it. */
static slice search_for_id(txn *t, uint64_t number)
{
    scan s = {.table = TABLE_IDS, .prefix = slice_of("")};
    slice value;
    while (scan_next(t, &s)) {
        if (key_number(s.at.value, 1) == number && scan_value(t, &s, &value))
            return s.at.key;
        txn_forgive(t);
    }
    return slice_of("");
}

void head_describe_damage(txn *t, uint64_t number, const run_head *head_if_whole, run_info *info)
{
    problem why = t->problem;
    run_head head = {.number = number, .replay_from = 1};
    if (head_if_whole) {
        head = *head_if_whole;
    } else {
        head.id = head.root = search_for_id(t, number);
        if (head.id.len > 0)
            problem_wrap(&why, "run %.*s", (int)head.id.len, head.id.data);
        else
            problem_wrap(&why, "run number %" PRIu64, number);
    }
    head.status = RUN_QUARANTINED;
    describe_without_detail(t, &head, info);
    info->damage = txn_copy(t, t->results, slice_of(why.message)).data;
}
