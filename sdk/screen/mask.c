/* Replaces what the checks match, throughout a value. */
#include "journal/base/map.h"
#include "sdk/screen/scan.h"

static void add_mark(buf *out, const screen *s, size_t check)
{
    buf_printf(out, "[masked: %s]", s->checks[check].name);
}

/* `text` itself if it is clean; data is NULL if out of memory. Not inlined, to keep the recursion's frames
 * small. */
__attribute__((noinline)) static slice mask_text(const screen *s, arena *a, slice text)
{
    if (text.len == 0)
        return text;
    buf out = {0};
    text_scan scan = scan_begin(s, 0, s->count);
    if (scan_advance(&scan, text, true)) {
        scan_join(&scan);
        size_t done = 0;
        for (size_t i = 0; i < BUF_COUNT(&scan.found, finding); i++) {
            const finding *one = &BUF_ITEMS(&scan.found, finding)[i];
            buf_add(&out, text.data + done, one->start - done);
            add_mark(&out, s, one->check);
            done = one->end;
        }
        if (done > 0)
            buf_add(&out, text.data + done, text.len - done);
    } else if (strcmp(scan.failure, FINDER_NO_MEMORY) == 0) {
        out.failed = true;
    } else {
        add_mark(&out, s, scan.failed_check);
    }
    scan_end(&scan);
    a->failed |= out.failed;
    if (out.failed || out.len > 0)
        text = (slice){out.failed ? NULL : arena_copy(a, out.data, out.len), out.len};
    buf_free(&out);
    return text;
}

static val mask_scalar(const screen *s, arena *a, val v)
{
    slice text = val_slice(v), masked = mask_text(s, a, text);
    if (!masked.data)
        return val_out_of_memory();
    if (masked.data == text.data)
        return v;
    return val_kind_of(v) == VAL_STR ? val_text(a, masked) : val_bytes(a, masked);
}

static val mask_failure(const screen *s, arena *a, val v)
{
    const char *code = mask_text(s, a, slice_of(val_failure_code(v))).data;
    const char *message = mask_text(s, a, slice_of(val_failure_message(v))).data;
    val data = screen_mask(s, a, val_failure_data(v));
    if (!code || !message)
        return val_out_of_memory();
    if (val_refused(data))
        return data;
    if (code == val_failure_code(v) && message == val_failure_message(v) && data == val_failure_data(v))
        return v;
    val masked = val_fail(a, code, "%s", message);
    return data && !val_refused(masked) ? val_fail_with(a, masked, data) : masked;
}

/* Keys that differed must still differ, or members would be lost: a repeated one gets its place as a suffix.
 */
static bool mask_keys(const screen *s, arena *a, val object, slice *keys, bool *changed)
{
    map taken = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < val_len(object); i++) {
        slice key = val_key_at(object, i);
        keys[i] = mask_text(s, a, key);
        if (keys[i].data == key.data)
            continue;
        *changed = true;
        while (keys[i].data && (map_get(&taken, keys[i]) || val_getn(object, keys[i]))) {
            const char *numbered = arena_printf(a, "%s %zu", keys[i].data, i + 1);
            keys[i] = (slice){numbered, numbered ? strlen(numbered) : 0};
        }
        ok = keys[i].data && map_put(&taken, keys[i], &keys[i]);
    }
    map_free(&taken);
    a->failed |= !ok;
    return ok;
}

static val mask_members(const screen *s, arena *a, val v)
{
    size_t count = val_len(v);
    if (count == 0)
        return v;
    bool is_object = val_kind_of(v) == VAL_OBJECT, changed = false;
    val *members = arena_array(a, count, sizeof *members);
    slice *keys = is_object ? arena_array(a, count, sizeof *keys) : NULL;
    if (!members || (is_object && (!keys || !mask_keys(s, a, v, keys, &changed))))
        return val_out_of_memory();
    for (size_t i = 0; i < count; i++) {
        members[i] = screen_mask(s, a, val_at(v, i));
        changed = changed || members[i] != val_at(v, i);
    }
    if (!changed)
        return v;
    return is_object ? val_object_of(a, keys, members, count) : val_list(a, members, count);
}

val screen_mask(const screen *s, arena *a, val v)
{
    if (s->count == 0)
        return v;
    switch (val_kind_of(v)) {
    case VAL_STR:
    case VAL_BYTES:
        return mask_scalar(s, a, v);
    case VAL_LIST:
    case VAL_OBJECT:
        return mask_members(s, a, v);
    case VAL_FAILURE:
        return mask_failure(s, a, v);
    default:
        return v;
    }
}
