#include "workers/process/tail.h"

#include "journal/base/limits.h"

/* Secrets are hidden before anything is dropped, so that no cut leaves half of one. */
void tail_add(tail *t, const secrets *hidden, slice piece)
{
    buf_add(&t->unfiltered, piece.data, piece.len);
    secrets_filter(hidden, &t->unfiltered, false, &t->text);
    if (t->text.len <= LIMIT_COMMAND_ERROR_BYTES)
        return;
    size_t excess = t->text.len - LIMIT_COMMAND_ERROR_BYTES;
    while ((t->text.data[excess] & 0xC0) == 0x80)
        excess++;
    buf_drop_front(&t->text, excess);
    t->cut = true;
}

const char *tail_quote(tail *t, const secrets *hidden, arena *a)
{
    buf *text = &t->text;
    secrets_filter(hidden, &t->unfiltered, true, text);
    while (text->len > 0 && strchr(" \t\r\n", text->data[text->len - 1]))
        buf_truncate(text, text->len - 1);
    for (size_t i = 0; i < text->len; i++)
        if (text->data[i] == '\0')
            text->data[i] = ' ';
    const char *quoted = text->len > 0 ? arena_printf(a, ": %s%s", t->cut ? "..." : "", text->data) : NULL;
    return quoted ? quoted : "";
}

void tail_free(tail *t)
{
    buf_free(&t->unfiltered);
    buf_free(&t->text);
}
