#include "workers/tools/tools.h"

#include "workers/tools/command.h"

#include <stdlib.h>

struct tools {
    uv_loop_t *loop;
};

tools *tools_open(uv_loop_t *loop)
{
    tools *t = calloc(1, sizeof *t);
    if (t)
        t->loop = loop;
    return t;
}

void tools_start(tools *t, effect *e)
{
    command_start(t->loop, e);
}

void tools_close(tools *t)
{
    free(t);
}
