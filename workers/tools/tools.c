#include "workers/tools/tools.h"

#include "workers/skills/skills.h"
#include "workers/tools/command.h"

#include <stdlib.h>

struct tools {
    uv_loop_t *loop;
    skills skills;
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
    if (val_is_str(val_get(e->input, "via"), "skill"))
        skills_start(&t->skills, t->loop, e);
    else
        command_start(t->loop, e);
}

void tools_close(tools *t)
{
    if (t)
        skills_close(&t->skills);
    free(t);
}
