/* Starting runs. An Idempotency-Key becomes the run's id, so the store settles which of two deliveries
 * counts, whichever server took them. */
#include "sdk/agent/turn/pipeline.h"
#include "sdk/flow/flow.h"
#include "sdk/value/text.h"
#include "workers/server/api/api.h"

#include <pawl/agent.h>

enum { KEYED_ID_LEN = 26 };

/* A string, NULL if the request leaves the id to us, or a failure. */
static val chosen_id(exchange *x, const char *kind, const char *name)
{
    const char *key = route_text(x, "Key");
    val id = val_get(x->parameters, "NewId");
    if (key && id)
        return pawl_fail("invalid", "give an Idempotency-Key or an id, and not both");
    if (!key)
        return id;
    const slice parts[] = {{kind, strlen(kind) + 1}, {name, strlen(name) + 1}, slice_of(key)};
    digest d = hash_digest(parts, COUNT_OF(parts));
    char text[KEYED_ID_LEN + 1];
    digest_text(&d, text, KEYED_ID_LEN);
    return pawl_str(text);
}

static bool exists(exchange *x, val id)
{
    run_info info;
    return id && !host_find_run(x->server->host, &x->arena, val_slice(id).data, &info) &&
           val_is_str(id, info.id);
}

static val start(exchange *x, const char *workflow, const char *name, val input, val settings)
{
    val id = chosen_id(x, workflow, name);
    if (val_failed(id))
        return id;
    x->status = exists(x, id) ? MHD_HTTP_OK : MHD_HTTP_CREATED;
    val started =
        pawl_start(x->server->host, workflow, input,
                   &(pawl_start_opts){.id = val_str_or(id, NULL), .name = name, .settings = settings});
    /* The host's message would quote the other input, unmasked. */
    if (val_failed_as(started, "invalid") && exists(x, id))
        return pawl_fail("conflict",
                         "this key or id belongs to run %s, which was started otherwise; choose another",
                         val_slice(id).data);
    if (!val_failed(started))
        x->run = strdup(val_slice(started).data);
    return started;
}

val api_begin_turn(exchange *x, const char *agent, val message, val choices)
{
    static const char *const CHOICES[] = {"session", "opener", "profile", "history"};
    val settings = api_find_agent(x, agent);
    if (val_failed(settings))
        return settings;
    for (size_t i = 0; i < COUNT_OF(CHOICES); i++)
        if (val_get(choices, CHOICES[i]))
            settings = pawl_with(settings, CHOICES[i], val_get(choices, CHOICES[i]));
    slice session = val_slice(val_get(choices, "session"));
    if (val_get(choices, "session") &&
        (!flow_id_is_valid(session.data) || strlen(session.data) != session.len))
        return pawl_fail("invalid", "%s cannot be a session's name: use " FLOW_ID_RULE,
                         text_quote(&x->arena, session));
    val pipeline = pipeline_of(x->server->host, settings);
    return val_failed(pipeline) ? pipeline : start(x, PAWL_AGENT, agent, message, settings);
}

val api_start_turn(exchange *x)
{
    val message = val_get(x->input, "message");
    if (message && val_get(x->input, "opener"))
        return pawl_fail("invalid", "give a message or an opener, and not both");
    if (val_is_str(message, ""))
        return pawl_fail("invalid", "the message is empty; write one, or leave it out");
    return api_report(x, api_begin_turn(x, route_text(x, "name"), message ? message : val_null(), x->input));
}

val api_start_run(exchange *x)
{
    const char *name = route_text(x, "name");
    if (flow_name_is_reserved(name))
        return pawl_fail("not_found", "\"%s\" cannot be started by name; /api/catalog lists what can", name);
    return api_report(x, start(x, name, name, x->input, NULL));
}

val api_rerun(exchange *x)
{
    run_info info;
    val id = host_find_run(x->server->host, &x->arena, route_text(x, "id"), &info);
    if (id || val_failed(id = chosen_id(x, "", info.id)))
        return id;
    val again = pawl_rerun(x->server->host, info.id, val_int_or(val_get(x->input, "from"), 0),
                           &(pawl_rerun_opts){.repeat_once = val_is_true(val_get(x->input, "repeat_once")),
                                              .id = val_str_or(id, NULL),
                                              .result = val_get(x->input, "result")});
    if (val_failed_as(again, "invalid") && exists(x, id))
        return route_text(x, "Key") ? pawl_object("id", id, NULL)
                                    : pawl_fail("conflict", "%s", val_failure_message(again));
    x->status = MHD_HTTP_CREATED;
    return again;
}
