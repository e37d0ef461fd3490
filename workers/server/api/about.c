/* The server itself, and what it offers. */
#include "sdk/agent/turn/pipeline.h"
#include "sdk/flow/id.h"
#include "sdk/value/text.h"
#include "workers/server/api/api.h"

#include <pawl/agent.h>

val api_health(exchange *x)
{
    val newest = pawl_runs(x->server->host, &(pawl_runs_opts){.limit = 1});
    return val_failed(newest) ? newest : pawl_object("status", pawl_str("ok"), NULL);
}

val api_description(exchange *x)
{
    return x->server->spec;
}

val api_me(exchange *x)
{
    return pawl_object("name", val_get(x->token, "name"), "read_only",
                       pawl_bool(val_is_true(val_get(x->token, "read_only"))), "version",
                       pawl_str(pawl_version()), NULL);
}

val api_find_agent(exchange *x, const char *name)
{
    val agents = x->server->config.agents;
    if (val_get(agents, name))
        return val_get(agents, name);
    const char *quoted = text_quote(&x->arena, slice_of(name)), *near = text_nearest_key(name, agents);
    return near ? pawl_fail("not_found", "there is no agent %s (did you mean \"%s\"?)", quoted, near)
                : pawl_fail("not_found", "there is no agent %s; name its file when you start the server",
                            quoted);
}

/* Of a list of named things, or the keys of an object. */
static val names_of(val items)
{
    val names = pawl_list(NULL, 0);
    for (size_t i = 0; i < val_len(items); i++)
        names = pawl_append(names, val_kind_of(items) == VAL_OBJECT ? pawl_str(val_key_at(items, i).data)
                                                                    : val_get(val_at(items, i), "name"));
    return names;
}

static val describe_agent(pawl_host *host, val settings)
{
    val agent = val_get(settings, "agent"), model = val_get(settings, "model");
    val pipeline = pipeline_of(host, settings);
    val tools = names_of(val_get(agent, "tools")), in_c = val_get(pipeline, "tools");
    for (size_t i = 0; i < val_len(in_c); i++)
        tools = pawl_append(tools, val_get(val_at(in_c, i), "name"));
    const char *provider = val_str_or(val_get(model, "provider"), "");
    return pawl_object("name", val_get(agent, "name"), "description", val_get(agent, "description"), "model",
                       pawl_str(val_str_or(val_get(model, "name"), provider)), "provider", pawl_str(provider),
                       "tools", tools, "openers", names_of(val_get(pipeline, "openers")), "profiles",
                       names_of(val_get(agent, "profiles")), NULL);
}

val api_catalog(exchange *x)
{
    const server *s = x->server;
    val agents = pawl_list(NULL, 0), workflows = agents;
    for (size_t i = 0; i < val_len(s->config.agents); i++)
        agents = pawl_append(agents, describe_agent(s->host, val_at(s->config.agents, i)));
    const buf *names = &s->host->app.workflow_names;
    for (size_t i = 0; i < BUF_COUNT(names, const char *); i++) {
        const char *name = BUF_ITEMS(names, const char *)[i];
        if (!flow_name_is_reserved(name))
            workflows = pawl_append(workflows, pawl_object("name", pawl_str(name), NULL));
    }
    return pawl_object("agents", agents, "workflows", workflows, NULL);
}

static val as_model(const server *s, val settings)
{
    return pawl_object("id", val_get(val_get(settings, "agent"), "name"), "object", pawl_str("model"),
                       "created", pawl_int(s->started_ms / 1000), "owned_by", pawl_str("pawl"), NULL);
}

val api_models(exchange *x)
{
    val models = pawl_list(NULL, 0);
    for (size_t i = 0; i < val_len(x->server->config.agents); i++)
        models = pawl_append(models, as_model(x->server, val_at(x->server->config.agents, i)));
    return pawl_object("object", pawl_str("list"), "data", models, NULL);
}

val api_model(exchange *x)
{
    val settings = api_find_agent(x, route_text(x, "name"));
    return val_failed(settings) ? settings : as_model(x->server, settings);
}
