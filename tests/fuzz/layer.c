/* Layers: the changes of one transaction, which are searched where they lie. */
#include "journal/kv/lmdb/layer.h"

#include "tests/fuzz/fuzz.h"

#include <stdlib.h>

static void take_change(draft *d, slice *input)
{
    kv_table table = (kv_table)(take_byte(input) % TABLE_COUNT);
    unsigned lengths = take_byte(input);
    char key[] = {(char)take_byte(input), (char)take_byte(input)}, *value = NULL;
    size_t len = lengths / 2 % 4;
    REQUIRE(draft_change(d, table, (slice){key, 1 + lengths % 2}, len, len ? &value : NULL));
    if (len)
        memset(value, (int)lengths, len);
}

static void require_same(const draft *d, const layer *l, kv_table table)
{
    changes written = draft_changes(d, table), stored = layer_changes(l, table);
    REQUIRE(written.count == stored.count);
    for (size_t i = 0, index = 0; i < written.count; i++) {
        kv_pair change = changes_at(&written, i), found = changes_at(&stored, i);
        REQUIRE(layer_may_hold(l, layer_mark_of(table, change.key)));
        REQUIRE(changes_find(&stored, change.key, &index) && index == i);
        REQUIRE(!change.value.data == !found.value.data && slice_equal(change.value, found.value));
    }
}

/* The copy has the exact size, so that ASan sees a slot that leads outside. */
static void read_forged(slice bytes)
{
    layer *forged = bytes.len >= sizeof *forged ? malloc(bytes.len) : NULL;
    if (!forged)
        return;
    memcpy(forged, bytes.data, bytes.len);
    const size_t skipped = sizeof forged->checksum;
    if (forged->values_at >= skipped && forged->values_at <= bytes.len)
        forged->checksum = hash_checksum((slice){bytes.data + skipped, forged->values_at - skipped}, 0);
    const layer *l = layer_open((slice){(const char *)forged, bytes.len}, 0);
    buf read = {0};
    for (kv_table table = 0; l && table < TABLE_COUNT; table++) {
        changes c = layer_changes(l, table);
        for (size_t i = 0, index = 0; i < c.count; i++) {
            kv_pair change = changes_at(&c, i);
            changes_find(&c, change.key, &index);
            buf_add(&read, change.key.data, change.key.len);
            buf_add(&read, change.value.data, change.value.data ? change.value.len : 0);
        }
    }
    buf_free(&read);
    free(forged);
}

/* A count and that many changes, which must read back; then edits of the stored layer. */
void fuzz_layer(arena *a, slice input)
{
    (void)a;
    draft d = {0};
    for (unsigned left = take_byte(&input) % 16; left > 0; left--)
        take_change(&d, &input);
    buf bytes = {0};
    draft_write(&d, 0, 0, buf_extend(&bytes, draft_bytes(&d)));
    const layer *l = layer_open(buf_slice(&bytes), 0);
    REQUIRE(l);
    for (kv_table table = 0; table < TABLE_COUNT; table++)
        require_same(&d, l, table);
    draft_free(&d);
    while (input.len > 0)
        take_edit(&input, &bytes);
    read_forged(buf_slice(&bytes));
    buf_free(&bytes);
}
