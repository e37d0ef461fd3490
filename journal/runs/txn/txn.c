#include "journal/runs/txn/txn.h"

#include <endian.h>
#include <stdio.h>
#include <string.h>

enum { CHECKSUM_BYTES = sizeof(uint64_t), KEYS_NEAR_DAMAGE = 1024 };

/* Whether a call on the tables found or did what it was asked to. */
static bool succeeded(txn *t, store_result result)
{
    if (result != STORE_OK && result != STORE_NOT_FOUND) {
        t->error = result;
        t->broken = true;
    }
    return result == STORE_OK;
}

static bool begin(txn *t, kv *handle, bool writable, kv_load load)
{
    *t = (txn){.kv = {handle, &t->problem, writable, load}, .is_bulky = load != KV_LIGHT};
    return succeeded(t, handle->methods->begin(&t->kv));
}

bool txn_begin(txn *t, kv *handle, bool writable)
{
    return begin(t, handle, writable, KV_LIGHT);
}

bool txn_begin_writing(txn *t, kv *handle, kv_load load)
{
    return begin(t, handle, true, load);
}

store_result txn_end(txn *t, bool keep)
{
    kv *handle = t->kv.handle;
    if (!keep || !txn_ok(t) || t->writes == 0)
        handle->methods->abort(&t->kv);
    else if (succeeded(t, handle->methods->commit(&t->kv)) && t->sends_hint)
        handle->methods->send_hint(handle);
    arena_free(&t->scratch);
    buf_free(&t->packed);
    if (t->zone)
        msgpack_zone_free(t->zone);
    return t->error;
}

static void PRINTF_LIKE(3, 0) set_error(txn *t, store_result error, const char *format, va_list args)
{
    if (!txn_ok(t))
        return;
    char text[2 * sizeof t->problem.message]; /* problem_set cuts it at a whole character */
    (void)vsnprintf(text, sizeof text, format, args);
    problem_set(&t->problem, "%s%s", text,
                error == STORE_DAMAGED ? "; the store is damaged here, so restore it from a backup" : "");
    t->error = error;
}

bool txn_fail(txn *t, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    set_error(t, STORE_FAILED, format, args);
    va_end(args);
    return false;
}

bool txn_damaged(txn *t, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    set_error(t, STORE_DAMAGED, format, args);
    va_end(args);
    return false;
}

bool txn_blame(txn *t, const char *kind, slice name)
{
    if (t->error == STORE_DAMAGED && strncmp(t->problem.message, kind, strlen(kind)) != 0)
        problem_wrap(&t->problem, "%s %.*s", kind, (int)name.len, name.data);
    return false;
}

bool txn_forgive(txn *t)
{
    if (t->error != STORE_DAMAGED || t->broken)
        return false;
    t->error = STORE_OK;
    return true;
}

void *txn_need(txn *t, void *memory)
{
    if (!memory)
        txn_fail(t, "the store is out of memory");
    return memory;
}

slice txn_copy(txn *t, arena *a, slice bytes)
{
    const char *copy = txn_need(t, arena_copy(a, bytes.data, bytes.len));
    return copy ? (slice){copy, bytes.len} : (slice){"", 0};
}

void *txn_hand_over(txn *t, buf *items)
{
    void *copy = txn_need(t, items->failed ? NULL : arena_copy(t->results, items->data, items->len));
    buf_free(items);
    return copy;
}

bool txn_owner_is_alive(txn *t, uint64_t owner)
{
    kv *handle = t->kv.handle;
    if (owner == handle->owner)
        return true;
    if (owner != t->last_asked.owner) {
        t->last_asked.owner = owner;
        t->last_asked.alive = handle->methods->is_alive(handle, owner);
    }
    return t->last_asked.alive;
}

key *key_begin(key *k, char kind)
{
    k->bytes[0] = kind;
    k->len = kind ? 1 : 0;
    return k;
}

key *key_add(key *k, slice bytes)
{
    INVARIANT(bytes.len <= sizeof k->bytes - k->len);
    memcpy(k->bytes + k->len, bytes.data, bytes.len);
    k->len += bytes.len;
    return k;
}

key *key_add_name(key *k, slice name)
{
    return key_add(key_add(k, name), (slice){"", 1});
}

key *key_add_number(key *k, uint64_t number)
{
    number = htobe64(number);
    return key_add(k, (slice){(const char *)&number, sizeof number});
}

uint64_t key_number(slice bytes, size_t from_end)
{
    uint64_t number = 0;
    size_t back = (from_end + 1) * sizeof number;
    if (bytes.len >= back)
        memcpy(&number, bytes.data + bytes.len - back, sizeof number);
    return be64toh(number);
}

static uint64_t checksum(kv_table table, slice name, slice value)
{
    return htole64(hash_checksum(value, hash_checksum(name, table)));
}

static bool is_whole(kv_table table, slice name, slice stored)
{
    if (stored.len < CHECKSUM_BYTES)
        return false;
    slice content = {stored.data, stored.len - CHECKSUM_BYTES};
    uint64_t expected = checksum(table, name, content);
    return memcmp(content.data + content.len, &expected, CHECKSUM_BYTES) == 0;
}

static bool verify(txn *t, kv_table table, kv_pair stored, slice *value)
{
    if (!is_whole(table, stored.key, stored.value))
        return txn_damaged(t, "stored bytes fail their checksum");
    *value = (slice){stored.value.data, stored.value.len - CHECKSUM_BYTES};
    return true;
}

static bool find(txn *t, kv_table table, kv_pair *stored)
{
    return txn_ok(t) && succeeded(t, t->kv.handle->methods->get(&t->kv, table, stored->key, &stored->value));
}

bool txn_get(txn *t, kv_table table, const key *k, slice *value)
{
    kv_pair stored = {.key = key_slice(k)};
    return find(t, table, &stored) && stored.value.data && verify(t, table, stored, value);
}

void txn_put(txn *t, kv_table table, const key *k, slice value)
{
    char *room = NULL;
    if (!txn_ok(t) || !succeeded(t, t->kv.handle->methods->put(&t->kv, table, key_slice(k),
                                                               value.len + CHECKSUM_BYTES, &room)))
        return;
    uint64_t sum = checksum(table, key_slice(k), value);
    memcpy(room, value.data, value.len);
    memcpy(room + value.len, &sum, CHECKSUM_BYTES);
    t->writes++;
}

bool txn_remove(txn *t, kv_table table, const key *k)
{
    bool removed = txn_ok(t) && succeeded(t, t->kv.handle->methods->remove(&t->kv, table, key_slice(k)));
    t->writes += removed;
    return removed;
}

bool scan_next_or_removed(txn *t, scan *s)
{
    if (!txn_ok(t))
        return false;
    const kv_methods *methods = t->kv.handle->methods;
    slice from = s->from.len ? s->from : s->prefix;
    store_result result = s->begun ? methods->step(&t->kv, s->table, s->backward, &s->at)
                                   : methods->seek(&t->kv, s->table, from, s->backward, &s->at);
    s->begun = true;
    return succeeded(t, result) && s->at.key.len >= s->prefix.len && s->at.key.len <= KV_KEY_BYTES &&
           memcmp(s->at.key.data, s->prefix.data, s->prefix.len) == 0;
}

bool scan_next(txn *t, scan *s)
{
    while (scan_next_or_removed(t, s))
        if (s->at.value.data)
            return true;
    return false;
}

bool scan_value(txn *t, const scan *s, slice *value)
{
    return verify(t, s->table, s->at, value);
}

/* A search that a damaged key has misled ends beside that key. So if the first neighbour is whole, the
 * search holds on this side; if not, the wanted value is somewhere near, under its key or a damaged one. */
static bool is_hidden_on_one_side(txn *t, kv_table table, slice wanted, bool backward)
{
    scan s = {table, slice_of(""), wanted, backward};
    for (int seen = 0; seen < KEYS_NEAR_DAMAGE && scan_next(t, &s); seen++) {
        if (seen == 0 && slice_is_below(s.at.key, wanted) == backward && !slice_equal(s.at.key, wanted) &&
            is_whole(table, s.at.key, s.at.value))
            return false;
        if (is_whole(table, wanted, s.at.value))
            return true;
    }
    return false;
}

bool txn_get_for_sure(txn *t, kv_table table, const key *k, slice *value)
{
    kv_pair stored = {.key = key_slice(k)};
    if (find(t, table, &stored))
        return stored.value.data && verify(t, table, stored, value);
    t->kv.beneath = true;
    if (is_hidden_on_one_side(t, table, key_slice(k), false) ||
        is_hidden_on_one_side(t, table, key_slice(k), true))
        txn_damaged(t, "a stored key has changed");
    t->kv.beneath = false;
    return false;
}
