#include "journal/runs/content/blobs.h"

#include "journal/runs/content/body.h"
#include "journal/runs/txn/counters.h"
#include "journal/runs/txn/keys.h"

typedef struct {
    uint64_t references;
    digest parent;
    stored_body body;
} blob_row;

static const key *blob_key(key *k, const digest *id)
{
    return key_add(key_begin(k, KEY_BLOB), digest_slice(id));
}

static bool get_blob(txn *t, const digest *id, blob_row *row)
{
    key k;
    fields f;
    if (!unpack_get(t, TABLE_SHARED, blob_key(&k, id), &f))
        return false;
    row->references = take_number(&f);
    row->parent = take_digest(&f);
    row->body = take_body(&f);
    return txn_ok(t);
}

static void put_blob(txn *t, const digest *id, const blob_row *row)
{
    key k;
    pack_begin(t, 2 + BODY_FIELDS);
    pack_number(t, row->references);
    pack_digest(t, &row->parent);
    pack_body(t, row->body);
    pack_put(t, TABLE_SHARED, blob_key(&k, id));
}

bool blob_will_exist(txn *t, const blob_plan *plan, const digest *id)
{
    key k;
    slice value;
    return digest_is_zero(id) || map_get(&plan->blobs, digest_slice(id)) ||
           txn_get(t, TABLE_SHARED, blob_key(&k, id), &value);
}

static bool can_be_stored(txn *t, const blob_plan *plan, const store_blob *blob)
{
    if (!blob->body.data)
        return !digest_is_zero(&blob->id) && blob_will_exist(t, plan, &blob->id);
    digest id = store_blob_id(&blob->parent, blob->body);
    if (!slice_equal(digest_slice(&id), digest_slice(&blob->id)))
        return txn_fail(t, "a blob's id is not the hash of its parent and body");
    return blob_will_exist(t, plan, &blob->parent);
}

store_result blobs_plan(txn *t, blob_plan *plan, const store_blob *blobs, size_t count)
{
    size_t checked = 0;
    for (; checked < count && can_be_stored(t, plan, &blobs[checked]); checked++) {
        slice id = digest_slice(&blobs[checked].id);
        if (!map_get(&plan->blobs, id) && !map_put(&plan->blobs, id, (void *)&blobs[checked]))
            txn_need(t, NULL);
    }
    if (checked == count)
        return STORE_OK;
    for (size_t i = 0; i < checked; i++) /* the operation may go on without these */
        if (map_get(&plan->blobs, digest_slice(&blobs[i].id)) == &blobs[i])
            map_remove(&plan->blobs, digest_slice(&blobs[i].id));
    return STORE_NOT_FOUND;
}

void blob_keep(txn *t, const digest *id)
{
    blob_row row;
    if (digest_is_zero(id))
        return;
    if (!get_blob(t, id, &row)) {
        txn_damaged(t, "a blob is missing");
        return;
    }
    row.references++;
    put_blob(t, id, &row);
}

/* A damaged copy is replaced, or no run that needs the same blob could ever start. */
void blob_store(txn *t, const store_blob *blob)
{
    blob_row row = {.parent = blob->parent};
    if (!blob->body.data || !txn_ok(t)) {
        blob_keep(t, &blob->id);
        return;
    }
    if (!get_blob(t, &blob->id, &row)) {
        row.references = txn_forgive(t) ? UNCOUNTED : 0;
        blob_keep(t, &blob->parent);
        row.body = body_store(t, blob->body);
    } else if (!body_check(t, row.body) && txn_forgive(t)) {
        body_release(t, row.body);
        row.body = body_store(t, blob->body);
    }
    row.references++;
    put_blob(t, &blob->id, &row);
}

void blob_release(txn *t, digest id)
{
    while (!digest_is_zero(&id) && txn_ok(t)) {
        key k;
        blob_row row;
        if (!get_blob(t, &id, &row)) {
            txn_forgive(t); /* what it keeps stays, which costs only space */
            return;
        }
        if (--row.references > 0) {
            put_blob(t, &id, &row);
            return;
        }
        txn_remove(t, TABLE_SHARED, blob_key(&k, &id));
        body_release(t, row.body);
        id = row.parent;
    }
}

store_result blobs_read(txn *t, const digest *head, store_blob **blobs, size_t *count)
{
    buf newest_first = {0};
    blob_row row;
    digest id = *head;
    for (; !digest_is_zero(&id) && !newest_first.failed && get_blob(t, &id, &row); id = row.parent)
        buf_add(&newest_first, &(store_blob){id, row.parent, body_load(t, row.body)}, sizeof(store_blob));
    size_t found = BUF_COUNT(&newest_first, store_blob);
    store_blob *chain = txn_hand_over(t, &newest_first);
    if (found > 0 && !digest_is_zero(&id))
        txn_damaged(t, "a blob's parent is missing");
    if (!txn_ok(t) || !digest_is_zero(&id))
        return STORE_NOT_FOUND;
    for (size_t i = 0; i < found / 2; i++) {
        store_blob newer = chain[i];
        chain[i] = chain[found - 1 - i];
        chain[found - 1 - i] = newer;
    }
    *blobs = chain;
    *count = found;
    return STORE_OK;
}

void blobs_visit(txn *t, digest id, blob_set *met, buf *found)
{
    buf newest_first = {0};
    blob_row row;
    for (; !digest_is_zero(&id) && !map_get(&met->ids, digest_slice(&id)); id = row.parent) {
        if (!get_blob(t, &id, &row) || !body_check(t, row.body)) {
            txn_damaged(t, "a blob is missing");
            break;
        }
        store_blob blob = {id, row.parent, found ? body_load(t, row.body) : (slice){0}};
        txn_need(t, buf_add(&newest_first, &blob, sizeof blob) ? t : NULL);
    }
    for (size_t i = BUF_COUNT(&newest_first, store_blob); i-- > 0 && txn_ok(t);) {
        const store_blob *blob = &BUF_ITEMS(&newest_first, store_blob)[i];
        txn_need(t, map_put(&met->ids, txn_copy(t, &met->arena, digest_slice(&blob->id)), met) ? t : NULL);
        if (found)
            buf_add(found, blob, sizeof *blob);
    }
    buf_free(&newest_first);
}

void blob_set_free(blob_set *set)
{
    map_free(&set->ids);
    arena_free(&set->arena);
}
