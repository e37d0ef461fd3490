#include "journal/runs/txn/counters.h"

#include "journal/runs/txn/envelope.h"
#include "journal/runs/txn/keys.h"

static uint64_t last_number_in(txn *t, kv_table table, char kind)
{
    key prefix;
    key end;
    key_add_number(key_begin(&end, kind), UINT64_MAX);
    scan s = {table, key_slice(key_begin(&prefix, kind)), key_slice(&end), .backward = true};
    return scan_next(t, &s) ? key_number(s.at.key, 0) : 0;
}

static void load(txn *t)
{
    if (t->counters.loaded || !txn_ok(t))
        return;
    key k;
    fields f;
    if (unpack_get(t, TABLE_HOT, key_begin(&k, KEY_COUNTERS), &f)) {
        t->counters.last_run = take_number(&f);
        t->counters.last_entry = take_number(&f);
        t->counters.recent_bytes = take_number(&f);
    } else { /* a new store, or damage to the one value that every run needs */
        txn_forgive(t);
        uint64_t last_recent = last_number_in(t, TABLE_HOT, KEY_RECENT_ENTRY);
        t->counters.last_run = last_number_in(t, TABLE_RUNS, 0);
        t->counters.last_entry = last_recent ? last_recent : last_number_in(t, TABLE_LOG, 0);
        t->counters.recent_bytes = last_recent ? UINT32_MAX : 0;
    }
    t->counters.loaded = txn_ok(t);
}

uint64_t counters_next_run(txn *t)
{
    load(t);
    return ++t->counters.last_run;
}

uint64_t counters_next_entry(txn *t)
{
    load(t);
    return ++t->counters.last_entry;
}

void counters_save(txn *t)
{
    if (!t->counters.loaded || t->writes == 0)
        return;
    key k;
    pack_begin(t, 3);
    pack_number(t, t->counters.last_run);
    pack_number(t, t->counters.last_entry);
    pack_number(t, t->counters.recent_bytes);
    pack_put(t, TABLE_HOT, key_begin(&k, KEY_COUNTERS));
}
