#include "journal/base/arena.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define ARENA_SANITIZED
#endif
#endif

/* Under ASan every allocation is a block of its own, so that an overrun meets a red zone. */
#if defined(__SANITIZE_ADDRESS__) || defined(ARENA_SANITIZED)
enum { FIRST_BLOCK = 0, LARGEST_BLOCK = 0 };
#else
enum { FIRST_BLOCK = 1000, LARGEST_BLOCK = 64 * 1024 };
#endif

struct arena_block {
    arena_block *older;
    alignas(max_align_t) char bytes[];
};

void *arena_add_block(arena *a, size_t size)
{
    if (size > SIZE_MAX / 4) {
        a->failed = true;
        return NULL;
    }
    size = arena_round(size);
    size_t usual = a->total > FIRST_BLOCK ? a->total : FIRST_BLOCK;
    if (usual > LARGEST_BLOCK)
        usual = LARGEST_BLOCK;
    bool alone = size > usual / 2; /* leaves the current block's room in use */
    size_t capacity = alone ? size : usual;
    arena_block *block = malloc(sizeof *block + capacity);
    if (!block) {
        a->failed = true;
        return NULL;
    }
    block->older = a->blocks;
    a->blocks = block;
    a->total += capacity;
    if (!alone) {
        a->next = block->bytes + size;
        a->room = capacity - size;
    }
    return block->bytes;
}

void *arena_array(arena *a, size_t count, size_t size)
{
    size_t total = 0;
    if (__builtin_mul_overflow(count, size, &total))
        total = SIZE_MAX;
    void *memory = arena_alloc(a, total);
    return memory ? memset(memory, 0, total) : NULL;
}

char *arena_copy(arena *a, const void *data, size_t len)
{
    char *copy = arena_alloc(a, len < SIZE_MAX ? len + 1 : len);
    if (!copy)
        return NULL;
    if (len > 0)
        memcpy(copy, data, len);
    copy[len] = '\0';
    return copy;
}

char *arena_str(arena *a, const char *text)
{
    return text ? arena_copy(a, text, strlen(text)) : NULL;
}

char *arena_vprintf(arena *a, const char *format, va_list args)
{
    buf text = {0};
    char *copy = buf_vprintf(&text, format, args) ? arena_copy(a, text.data, text.len) : NULL;
    a->failed |= text.failed;
    buf_free(&text);
    return copy;
}

char *arena_printf(arena *a, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = arena_vprintf(a, format, args);
    va_end(args);
    return text;
}

void arena_clear(arena *a)
{
    if (FIRST_BLOCK > 0 && a->total == FIRST_BLOCK && !a->blocks->older)
        *a = (arena){a->blocks, a->blocks->bytes, FIRST_BLOCK, FIRST_BLOCK};
    else
        arena_free(a);
}

void arena_free(arena *a)
{
    for (arena_block *block = a->blocks, *older = NULL; block; block = older) {
        older = block->older;
        free(block);
    }
    *a = (arena){0};
}
