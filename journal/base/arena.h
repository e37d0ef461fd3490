/* Memory that is freed all at once. A zeroed arena is empty. One thread uses an arena at a time.
 * Running out of memory returns NULL and sets `failed`, which stays set until arena_free. */
#pragma once

#include "journal/base/buf.h"

#include <stdalign.h>

typedef struct arena_block arena_block;

typedef struct arena {
    arena_block *blocks;
    char *next;
    size_t room;
    size_t total; /* bytes taken from malloc */
    bool failed;
} arena;

void *arena_add_block(arena *a, size_t size); /* for arena_alloc */

static inline size_t arena_round(size_t size)
{
    return ((size ? size : 1) + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
}

/* Not zeroed; aligned for any type. */
static inline void *arena_alloc(arena *a, size_t size)
{
    if (size > a->room || arena_round(size) > a->room)
        return arena_add_block(a, size);
    void *memory = a->next;
    a->next += arena_round(size);
    a->room -= arena_round(size);
    return memory;
}

void *arena_array(arena *a, size_t count, size_t size);   /* zeroed */
char *arena_copy(arena *a, const void *data, size_t len); /* with a NUL after the last byte */
char *arena_str(arena *a, const char *text);              /* NULL gives NULL */
char *arena_printf(arena *a, const char *format, ...) PRINTF_LIKE(2, 3);
char *arena_vprintf(arena *a, const char *format, va_list args) PRINTF_LIKE(2, 0);
void arena_clear(arena *a); /* as arena_free, but keeps a little memory for what comes next */
void arena_free(arena *a);  /* leaves it empty and usable */

#define ARENA_NEW(a, type) ((type *)arena_array(a, 1, sizeof(type)))
