#include "journal/base/buf.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *buf_extend(buf *b, size_t len)
{
    if (b->failed || len > SIZE_MAX / 4 - b->len) {
        b->failed = true;
        return NULL;
    }
    size_t needed = b->len + len + 1;
    if (!b->data || needed > b->capacity) {
        size_t capacity = b->capacity < 128 ? 256 : b->capacity * 2;
        if (capacity < needed)
            capacity = needed;
        char *data = realloc(b->data, capacity);
        if (!data) {
            b->failed = true;
            return NULL;
        }
        b->data = data;
        b->capacity = capacity;
    }
    char *added = b->data + b->len;
    b->len += len;
    b->data[b->len] = '\0';
    return added;
}

bool buf_add_str(buf *b, const char *text)
{
    return buf_add(b, text, strlen(text));
}

bool buf_vprintf(buf *b, const char *format, va_list args)
{
    va_list again;
    va_copy(again, args);
    int len = vsnprintf(NULL, 0, format, again);
    va_end(again);
    char *added = len < 0 ? NULL : buf_extend(b, (size_t)len);
    if (!added) {
        b->failed = true;
        return false;
    }
    (void)vsnprintf(added, (size_t)len + 1, format, args);
    return true;
}

bool buf_printf(buf *b, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    bool ok = buf_vprintf(b, format, args);
    va_end(args);
    return ok;
}

void buf_drop_front(buf *b, size_t len)
{
    INVARIANT(len <= b->len);
    if (len == 0)
        return;
    memmove(b->data, b->data + len, b->len - len);
    buf_truncate(b, b->len - len);
}

slice buf_slice(const buf *b)
{
    return (slice){b->data ? b->data : "", b->len};
}

void buf_free(buf *b)
{
    free(b->data);
    *b = (buf){0};
}
