#include "engine/base/frame.h"

static _Thread_local frame *current;

frame *frame_current(void)
{
    return current;
}

void frame_enter(frame *f)
{
    f->outer = current;
    current = f;
}

void frame_leave(frame *f)
{
    current = f->outer;
}
