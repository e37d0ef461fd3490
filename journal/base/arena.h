/* Memory that is freed all at once. A zeroed arena is empty. One thread uses an arena at a time.
 * Running out of memory returns NULL and sets `failed`, which stays set until arena_free. */
#pragma once

#include "journal/base/buf.h"

typedef struct arena_block arena_block;

typedef struct arena {
    arena_block *blocks;
    char *next;
    size_t room;
    size_t total; /* bytes taken from malloc */
    bool failed;
} arena;

void *arena_alloc(arena *a, size_t size);                 /* not zeroed; aligned for any type */
void *arena_array(arena *a, size_t count, size_t size);   /* zeroed */
char *arena_copy(arena *a, const void *data, size_t len); /* with a NUL after the last byte */
char *arena_str(arena *a, const char *text);              /* NULL gives NULL */
char *arena_printf(arena *a, const char *format, ...) PRINTF_LIKE(2, 3);
char *arena_vprintf(arena *a, const char *format, va_list args) PRINTF_LIKE(2, 0);
void arena_clear(arena *a); /* as arena_free, but keeps a little memory for what comes next */
void arena_free(arena *a);  /* leaves it empty and usable */

#define ARENA_NEW(a, type) ((type *)arena_array(a, 1, sizeof(type)))
