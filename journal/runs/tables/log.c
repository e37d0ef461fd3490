/* An entry in which the position reaches a multiple of MILESTONE_RECORDS is a milestone. Other entries also
 * link to the last milestone before them, and milestones further back, as in a Fenwick tree. So any record is
 * a few links from the end. */
#include "journal/runs/tables/log.h"

#include "journal/runs/content/blobs.h"
#include "journal/runs/content/entries.h"
#include "journal/runs/tables/inbox.h"
#include "journal/runs/txn/counters.h"

#include <inttypes.h>
#include <string.h>

enum { ENTRY_FIELDS = 5, RECORD_FIELDS = 2 + BODY_FIELDS, MILESTONE_RECORDS = 256 };
enum { TYPE_BITS = 8, LEAST_TAIL_BYTES = 8 };

typedef struct {
    uint8_t type;
    int64_t time_ms;
    stored_body body;
} stored_record;

typedef struct {
    uint64_t previous, milestone;
    uint64_t position; /* of the last record before these */
    slice blobs;       /* their ids */
    stored_record *records;
    size_t record_count;
} entry;

/* Links are stored as distances and times as differences, which pack small. */
static void pack_link(txn *t, uint64_t from, uint64_t to)
{
    pack_number(t, to ? from - to : 0);
}

static uint64_t take_link(fields *f, uint64_t from)
{
    uint64_t distance = take_number(f);
    return distance && distance < from ? from - distance : 0;
}

/* A scope often ends with the result of its last call, and the checks of one text begin alike. So a body
 * leaves out the tail that it shares with the last one of its type in the entry, which this gives. */
static slice last_alike(const entry *e, size_t index)
{
    for (size_t i = index; i-- > 0;)
        if (e->records[i].type == e->records[index].type)
            return e->records[i].body.rest;
    return (slice){0};
}

static size_t shared_tail_bytes(slice a, slice b)
{
    size_t len = 0;
    while (len < a.len && len < b.len && a.data[a.len - 1 - len] == b.data[b.len - 1 - len])
        len++;
    return len < LEAST_TAIL_BYTES ? 0 : len;
}

static slice with_tail(txn *t, slice front, slice alike, uint64_t tail_bytes)
{
    if (tail_bytes > alike.len) {
        txn_damaged(t, "the end of a record is missing");
        return front;
    }
    char *whole = txn_need(t, arena_alloc(&t->scratch, front.len + tail_bytes));
    if (!whole)
        return front;
    memcpy(mempcpy(whole, front.data, front.len), alike.data + alike.len - tail_bytes, tail_bytes);
    return (slice){whole, front.len + tail_bytes};
}

static void put_entry(txn *t, uint64_t run, uint64_t number, const entry *e)
{
    pack_begin(t, ENTRY_FIELDS + e->record_count * RECORD_FIELDS);
    pack_number(t, run);
    pack_link(t, number, e->previous);
    pack_link(t, number, e->milestone);
    pack_number(t, e->position);
    pack_bytes(t, e->blobs);
    uint64_t time_ms = 0;
    for (size_t i = 0; i < e->record_count; i++) {
        stored_body body = e->records[i].body;
        size_t tail_bytes = shared_tail_bytes(body.rest, last_alike(e, i));
        body.rest.len -= tail_bytes;
        pack_number(t, (uint64_t)tail_bytes << TYPE_BITS | e->records[i].type);
        pack_signed(t, (int64_t)((uint64_t)e->records[i].time_ms - time_ms));
        pack_body(t, body);
        time_ms = (uint64_t)e->records[i].time_ms;
    }
    entry_put(t, number, pack_end(t));
}

static bool get_entry(txn *t, uint64_t run, uint64_t number, entry *e)
{
    slice value;
    fields f;
    if (!entry_get(t, number, &value) || !unpack(t, value, &f) || take_number(&f) != run) {
        txn_damaged(t, "some of its records are missing");
        return false;
    }
    e->previous = take_link(&f, number);
    e->milestone = take_link(&f, number);
    e->position = take_number(&f);
    e->blobs = take_bytes(&f);
    e->record_count = f.left / RECORD_FIELDS;
    e->records = txn_need(t, arena_alloc(&t->scratch, e->record_count * sizeof *e->records));
    if (!e->records)
        return false;
    uint64_t time_ms = 0;
    for (size_t i = 0; i < e->record_count; i++) {
        stored_record *record = &e->records[i];
        uint64_t tail_and_type = take_number(&f);
        time_ms += (uint64_t)take_signed(&f);
        *record = (stored_record){(uint8_t)tail_and_type, (int64_t)time_ms, take_body(&f)};
        if (tail_and_type >> TYPE_BITS)
            record->body.rest = with_tail(t, record->body.rest, last_alike(e, i), tail_and_type >> TYPE_BITS);
    }
    return txn_ok(t);
}

static bool is_milestone(const entry *e)
{
    return (e->position + e->record_count) / MILESTONE_RECORDS > e->position / MILESTONE_RECORDS;
}

/* The last record that `e->milestone` is sure not to skip. */
static uint64_t reach(const entry *e)
{
    uint64_t passed = e->position / MILESTONE_RECORDS;
    return (is_milestone(e) && passed > 0 ? passed & (passed - 1) : passed) * MILESTONE_RECORDS;
}

static uint64_t link_towards(const entry *e, uint64_t record)
{
    return reach(e) >= record ? e->milestone : e->previous;
}

/* The entry that holds this record, or if damage is in the way, the last milestone. */
static uint64_t find_milestone(txn *t, const run_head *head, uint64_t record)
{
    entry e;
    if (record == 0 || !txn_ok(t))
        return 0;
    for (uint64_t number = head->last_milestone; get_entry(t, head->number, number, &e);
         number = link_towards(&e, record))
        if (e.position < record)
            return number;
    txn_forgive(t);
    return head->last_milestone;
}

static slice store_blobs(txn *t, const store_blob *blobs, size_t count)
{
    digest *ids = count ? txn_need(t, arena_array(&t->scratch, count, sizeof *ids)) : NULL;
    if (!ids)
        return (slice){0};
    for (size_t i = 0; i < count; i++) {
        blob_store(t, &blobs[i]);
        ids[i] = blobs[i].id;
    }
    return (slice){(const char *)ids, count * sizeof *ids};
}

void log_append(txn *t, run_head *head, const store_record *records, size_t record_count, const digest *chain,
                const store_blob *blobs, size_t blob_count)
{
    if (record_count == 0 && blob_count == 0)
        return;
    entry e = {head->last_entry,
               head->last_milestone,
               head->position,
               store_blobs(t, blobs, blob_count),
               txn_need(t, arena_array(&t->scratch, record_count, sizeof *e.records)),
               record_count};
    if (!e.records)
        return;
    if (is_milestone(&e))
        e.milestone = find_milestone(t, head, reach(&e));
    for (size_t i = 0; i < record_count; i++) {
        e.records[i] = (stored_record){records[i].type, records[i].time_ms, body_store(t, records[i].body)};
        head->chain = chain ? *chain : store_chain(&head->chain, &records[i]);
    }
    head->last_entry = counters_next_entry(t);
    head->position += record_count;
    if (is_milestone(&e))
        head->last_milestone = head->last_entry;
    put_entry(t, head->number, head->last_entry, &e);
}

/* Fills in the records from `first` to `last`, walking back from the end. */
static void collect(txn *t, const run_head *head, uint64_t first, uint64_t last, store_record *records)
{
    uint64_t number = head->last_entry;
    uint64_t wanted = last;
    entry e;
    while (wanted >= first && get_entry(t, head->number, number, &e)) {
        if (wanted > e.position + e.record_count) {
            txn_damaged(t, "record %" PRIu64 " is missing", wanted);
            return;
        }
        for (; wanted >= first && wanted > e.position; wanted--) {
            const stored_record *stored = &e.records[wanted - e.position - 1];
            records[wanted - first] =
                (store_record){stored->type, stored->time_ms, body_load(t, stored->body)};
        }
        number = link_towards(&e, wanted);
    }
}

static void check_chain(txn *t, const run_head *head, const store_record *records)
{
    digest chain = hash_digest(&head->id, 1);
    for (uint64_t i = 0; i < head->position; i++)
        chain = store_chain(&chain, &records[i]);
    if (!slice_equal(digest_slice(&chain), digest_slice(&head->chain)))
        txn_damaged(t, "its records do not match their hash chain");
}

void log_read(txn *t, const run_head *head, uint64_t from, size_t limit, store_record **records,
              size_t *count)
{
    if (from > head->position || !txn_ok(t))
        return;
    size_t wanted = (size_t)(head->position - from + 1);
    if (limit > 0 && limit < wanted)
        wanted = limit;
    store_record *found = txn_need(t, arena_array(t->results, wanted, sizeof *found));
    if (!found)
        return;
    collect(t, head, from, from + wanted - 1, found);
    if (txn_ok(t) && wanted == head->position)
        check_chain(t, head, found);
    if (!txn_ok(t)) {
        txn_blame(t, "run", head->id);
        return;
    }
    *records = found;
    *count = wanted;
}

/* Returns the number of the entry before it, or 0. */
static uint64_t purge_entry(txn *t, uint64_t run, uint64_t number)
{
    entry e;
    if (!get_entry(t, run, number, &e)) {
        txn_forgive(t); /* the entries before it cannot be found, which costs only space */
        return 0;
    }
    entry_remove(t, number);
    for (size_t i = 0; i < e.record_count; i++)
        body_release(t, e.records[i].body);
    for (size_t i = 0; i < e.blobs.len / sizeof(digest); i++)
        blob_release(t, ((const digest *)e.blobs.data)[i]);
    return e.previous;
}

void log_purge(txn *t, const run_head *head)
{
    arena holds_head = t->scratch; /* set aside, so that a long run's entries do not pile up in memory */
    t->scratch = (arena){0};
    for (uint64_t number = head->last_entry; number && txn_ok(t); arena_free(&t->scratch))
        number = purge_entry(t, head->number, number);
    t->scratch = holds_head;
}

static void visit_blobs(txn *t, const run_head *head, blob_set *met, buf *found)
{
    entry e;
    for (uint64_t number = head->last_entry; number && get_entry(t, head->number, number, &e);
         number = e.previous)
        for (size_t i = 0; i < e.blobs.len / sizeof(digest); i++)
            blobs_visit(t, ((const digest *)e.blobs.data)[i], met, found);
}

void log_check(txn *t, const run_head *head, blob_set *whole_blobs)
{
    store_record *records = NULL;
    const inbox_entry *commands = NULL;
    size_t count = 0;
    body_check(t, head->detail);
    log_read(t, head, 1, 0, &records, &count);
    inbox_list(t, head, head->inbox_read, &commands, &count);
    visit_blobs(t, head, whole_blobs, NULL);
}

void log_read_kept(txn *t, const run_head *head, store_blob **blobs, size_t *count)
{
    blob_set met = {0};
    buf found = {0};
    visit_blobs(t, head, &met, &found);
    blob_set_free(&met);
    size_t found_count = BUF_COUNT(&found, store_blob);
    *blobs = txn_hand_over(t, &found);
    *count = txn_ok(t) ? found_count : 0;
    txn_blame(t, "run", head->id);
}
