#include "sdk/value/frame.h"

#include <pawl/value.h>
#include <stdlib.h>

typedef struct {
    frame frame;
    arena arena;
} opened_frame;

arena *frame_arena(void)
{
    frame *f = frame_current();
    return f ? f->arena : NULL;
}

val frame_missing(void)
{
    return val_no_frame();
}

val frame_fail(val failure)
{
    frame *f = frame_current();
    /* Whatever the allocation was for, the engine must hear of it, or it would record the failure. */
    if (f && (f->scope || f->io) && failure == val_out_of_memory())
        f->arena->failed = true;
    /* Whoever catches the error may put it into another value. */
    if (f && !f->error)
        f->error = val_ordinary(f->arena, failure);
    return failure;
}

pawl_frame *pawl_frame_open(void)
{
    opened_frame *opened = calloc(1, sizeof *opened);
    if (!opened)
        return NULL;
    opened->frame.arena = &opened->arena;
    frame_enter(&opened->frame);
    return &opened->frame;
}

static bool was_opened(const frame *f)
{
    return f && !f->scope && !f->io &&
           (const char *)f->arena == (const char *)f + offsetof(opened_frame, arena);
}

void pawl_frame_close(pawl_frame *closing)
{
    /* Frames left open inside it go with it. One that is not this thread's to close is left alone. */
    frame *f = frame_current();
    while (was_opened(f) && f != closing)
        f = f->outer;
    if (!was_opened(f))
        return;
    for (bool done = false; !done;) {
        f = frame_current();
        done = f == closing;
        frame_leave(f);
        arena_free(f->arena);
        free(f);
    }
}

pawl_val pawl_error(void)
{
    frame *f = frame_current();
    return f ? f->error : NULL;
}

void *pawl_alloc(size_t size)
{
    arena *a = frame_arena();
    void *memory = a ? arena_array(a, 1, size) : NULL;
    if (!memory)
        frame_fail(val_out_of_memory());
    return memory;
}
