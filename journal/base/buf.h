/* Bytes: `slice` borrows them, `buf` owns and grows them. A buf also serves as an array of any struct.
 * A zeroed buf is empty. Running out of memory sets `failed` and makes later writes do nothing, so one
 * check after a series of writes is enough. */
#pragma once

#include "journal/base/check.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

typedef struct {
    const char *data;
    size_t len;
} slice;

typedef struct {
    char *data; /* NULL until the first write; then a NUL always follows the last byte */
    size_t len;
    size_t capacity;
    bool failed;
} buf;

static inline slice slice_of(const char *text)
{
    return (slice){text, strlen(text)};
}

static inline slice slice_from(slice text, size_t offset)
{
    return (slice){text.data + offset, text.len - offset};
}

static inline bool slice_equal(slice a, slice b)
{
    return a.len == b.len && (a.len == 0 || memcmp(a.data, b.data, a.len) == 0);
}

static inline bool slice_starts_with(slice text, const char *start)
{
    return text.len >= strlen(start) && memcmp(text.data, start, strlen(start)) == 0;
}

/* In the order of their bytes, as memcmp gives it. */
static inline int slice_compare(slice a, slice b)
{
    size_t common = a.len < b.len ? a.len : b.len;
    int order = common ? memcmp(a.data, b.data, common) : 0;
    return order ? order : (a.len > b.len) - (a.len < b.len);
}

static inline bool slice_is_below(slice a, slice b)
{
    return slice_compare(a, b) < 0;
}

/* Adds `len` uninitialised bytes and returns them, or NULL. */
void *buf_extend(buf *b, size_t len);
bool buf_add_str(buf *b, const char *text);
bool buf_printf(buf *b, const char *format, ...) PRINTF_LIKE(2, 3);
bool buf_vprintf(buf *b, const char *format, va_list args) PRINTF_LIKE(2, 0);
void buf_drop_front(buf *b, size_t len);
slice buf_slice(const buf *b); /* data is "" for an empty buf, never NULL */
void buf_free(buf *b);         /* leaves it empty and usable */

static inline bool buf_add(buf *b, const void *data, size_t len)
{
    char *added = NULL;
    if (b->data && !b->failed && len < b->capacity - b->len) {
        added = b->data + b->len;
        b->len += len;
        added[len] = '\0';
    } else {
        added = buf_extend(b, len);
    }
    if (added && len > 0)
        memcpy(added, data, len);
    return added != NULL;
}

static inline void buf_truncate(buf *b, size_t len)
{
    INVARIANT(len <= b->len);
    b->len = len;
    if (b->data)
        b->data[len] = '\0';
}

#define BUF_ITEMS(b, type) ((type *)(void *)(b)->data)
#define BUF_COUNT(b, type) ((b)->len / sizeof(type))
