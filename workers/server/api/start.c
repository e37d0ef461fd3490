/* Starting runs. A request's key becomes the run's id, so the store settles which of two deliveries
 * counts, whichever server took them. */
#include "engine/value/json.h"
#include "sdk/agent/turn/pipeline.h"
#include "sdk/flow/flow.h"
#include "sdk/policy/policy.h"
#include "sdk/value/text.h"
#include "workers/server/api/api.h"

#include <pawl/agent.h>

enum { KEYED_ID_LEN = 26 };

/* What follows `prefix`, or NULL if nothing does. */
static const char *after(const char *text, const char *prefix)
{
    size_t len = strlen(prefix);
    return strncmp(text, prefix, len) == 0 && text[len] ? text + len : NULL;
}

/* A delivery that lacks its key is refused, since each copy of it would start a run. */
static val key_from(exchange *x, const char *place)
{
    arena *a = &x->arena;
    const char *header = after(place, "header."), *field = after(place, "body.");
    if (strcmp(place, "body") == 0)
        return json_text(a, x->input);
    if (header) {
        const char *text = exchange_header(x, header);
        return text && *text ? val_bytes(a, slice_of(text))
                             : pawl_fail("invalid", "key_from: the request has no header %s",
                                         text_quote(a, slice_of(header)));
    }
    if (!field)
        return pawl_fail("invalid", "key_from takes header.NAME, body.FIELD or body, and not %s",
                         text_quote(a, slice_of(place)));
    val key = policy_field(x->input, slice_of(field));
    if (val_kind_of(key) == VAL_INT || val_kind_of(key) == VAL_REAL)
        return json_text(a, key);
    return val_kind_of(key) == VAL_STR && val_len(key) > 0
               ? key
               : pawl_fail("invalid", "key_from: the body has no text or number at %s",
                           text_quote(a, slice_of(field)));
}

/* A string, NULL if the request leaves the id to us, or a failure. */
static val chosen_id(exchange *x, const char *kind, const char *name)
{
    const char *place = route_text(x, "KeyFrom");
    val key = place ? key_from(x, place) : val_get(x->parameters, "Key");
    val id = val_get(x->parameters, "NewId");
    /* With an id of its choice it could see another's run, or take the id of a schedule's next. */
    if (id && val_is_true(val_get(x->token, "start_only")))
        return pawl_fail("forbidden", "this token may not choose an id; give an Idempotency-Key or key_from");
    if (key && id)
        return pawl_fail("invalid", "give %s or an id, and not both",
                         place ? "key_from" : "an Idempotency-Key");
    if (!key || val_failed(key))
        return key ? key : id;
    const slice parts[] = {{kind, strlen(kind) + 1}, {name, strlen(name) + 1}, val_slice(key)};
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

/* By posting the same again, a token that may only start could otherwise read the run. */
static val report_to_sender(exchange *x, val id)
{
    val report = api_report(x, id);
    if (val_failed(report) || !val_is_true(val_get(x->token, "start_only")))
        return report;
    report = pawl_with(pawl_with(report, "input", NULL), "session", NULL);
    report = pawl_with(pawl_with(report, "output", pawl_null()), "error", pawl_null());
    return pawl_with(pawl_with(report, "waiting", val_list(&x->arena, NULL, 0)), "withheld", pawl_bool(true));
}

val api_start_agent(exchange *x)
{
    if (val_is_str(x->input, ""))
        return pawl_fail("invalid", "the message is empty; write one, or send no body");
    return report_to_sender(x, api_begin_turn(x, route_text(x, "name"), x->input, NULL));
}

val api_start_run(exchange *x)
{
    const char *name = route_text(x, "name");
    if (flow_name_is_reserved(name))
        return pawl_fail("not_found", "\"%s\" cannot be started by name; /api/catalog lists what can", name);
    val id = start(x, name, name, x->input, NULL);
    if (val_failed_as(id, "no_workflow") && val_get(x->server->config.agents, name))
        return pawl_fail("no_workflow", "\"%s\" is an agent; post to /api/agents/%s/runs", name, name);
    return report_to_sender(x, id);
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
