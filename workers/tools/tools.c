#include "workers/tools/tools.h"

#include "workers/base/finish.h"
#include "workers/mcp/mcp.h"
#include "workers/skills/skills.h"
#include "workers/tools/command.h"
#include "workers/tools/request.h"

#include <stdlib.h>

struct tools {
    uv_loop_t *loop;
    skills skills;
    http_client *http; /* NULL until it is needed */
    mcp_servers servers;
};

tools *tools_open(uv_loop_t *loop)
{
    tools *t = calloc(1, sizeof *t);
    if (t)
        t->loop = loop;
    return t;
}

static void start_request(tools *t, effect *e)
{
    if (!t->http)
        t->http = http_open(t->loop);
    if (t->http)
        request_start(t->http, e);
    else
        finish_effect(e, val_out_of_memory(), EFFECT_MAY_RETRY);
}

void tools_start(tools *t, effect *e)
{
    val via = val_get(e->input, "via");
    if (val_is_str(via, "http"))
        start_request(t, e);
    else if (val_is_str(via, "mcp"))
        mcp_start(&t->servers, t->loop, e);
    else if (val_is_str(via, "skill"))
        skills_start(&t->skills, t->loop, e);
    else
        command_start(t->loop, e);
}

void tools_release(tools *t, const char *root, bool ended)
{
    mcp_release(&t->servers, root, ended);
}

void tools_close(tools *t)
{
    if (!t)
        return;
    skills_close(&t->skills);
    mcp_close(&t->servers);
    http_close(t->http);
    free(t);
}
