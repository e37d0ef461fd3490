#include "workers/mcp/mcp.h"

#include "journal/base/limits.h"
#include "workers/mcp/job.h"

enum { USUAL_KEEP_ALIVE_MS = 30000 };

static connection *find(const list *among, const effect *e)
{
    LIST_EACH(among, connection, link, c)
        if (val_is_str(val_get(c->settings, "run"), e->run) &&
            val_equal(val_get(c->settings, "server"), val_get(e->input, "server")))
            return c;
    return NULL;
}

static val settings_for(effect *e)
{
    static const char *const SHARED[] = {"server", "root", "hide"};
    val settings = val_with(&e->arena, val_get(e->input, "settings"), "run", val_str(&e->arena, e->run));
    for (size_t i = 0; i < COUNT_OF(SHARED); i++)
        settings = val_with(&e->arena, settings, SHARED[i], val_get(e->input, SHARED[i]));
    return settings;
}

void mcp_start(mcp_servers *m, uv_loop_t *loop, effect *e)
{
    problem why;
    effect_verdict verdict = EFFECT_FINAL;
    connection *c = find(&m->working, e);
    c = c ? c : find(&m->resting, e);
    c = c ? c : connection_open(loop, settings_for(e), &why, &verdict);
    if (!c) {
        job_refuse(e, why.message, verdict);
        return;
    }
    list_remove(&c->link);
    list_push(&m->working, &c->link);
    job_start(c, e);
}

static void close_those_of(list *among, const char *root)
{
    LIST_EACH(among, connection, link, c)
        if (!root || val_is_str(val_get(c->settings, "root"), root))
            connection_close(c);
}

void mcp_release(mcp_servers *m, const char *root, bool ended)
{
    LIST_EACH(&m->working, connection, link, c) {
        if (!val_is_str(val_get(c->settings, "root"), root))
            continue;
        list_remove(&c->link);
        list_push(&m->resting, &c->link);
        connection_rest(c, val_int_or(val_get(c->settings, "keep_alive_ms"), USUAL_KEEP_ALIVE_MS));
    }
    if (ended)
        close_those_of(&m->resting, root);
    while (m->resting.count > LIMIT_MCP_RESTING)
        connection_close(LIST_ITEM(m->resting.first, connection, link));
}

void mcp_close(mcp_servers *m)
{
    close_those_of(&m->working, NULL);
    close_those_of(&m->resting, NULL);
}
