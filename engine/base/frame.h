/* The ambient frame: where values made on this thread live, and what fails when one is misread. Every
 * scope and step body runs in one, and an embedding program opens its own. */
#pragma once

#include "engine/value/value.h"

typedef struct pawl_frame {
    arena *arena;
    val error;                /* sticky: the first failure, or NULL */
    struct pawl_ctx *scope;   /* inside a scope */
    struct pawl_io *io;       /* inside a step body */
    struct pawl_frame *outer; /* the frame to return to */
} frame;

frame *frame_current(void); /* NULL outside any */
/* `f` is borrowed until frame_leave. Frames are left in the reverse of the order they were entered. */
void frame_enter(frame *f);
void frame_leave(frame *f);
