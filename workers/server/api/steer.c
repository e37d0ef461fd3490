/* Commands to runs and requests. The name on record is the token's, which the caller cannot choose. */
#include "workers/server/api/api.h"

static const char *caller(const exchange *x)
{
    return val_str_or(val_get(x->token, "name"), "");
}

static val decide(exchange *x, bool approve)
{
    return pawl_decide(x->server->host, route_text(x, "id"), approve ? PAWL_APPROVE : PAWL_REJECT,
                       &(pawl_command_opts){.by = caller(x),
                                            .reason = route_member(x, "reason"),
                                            .value = val_get(x->input, "value")});
}

val api_approve(exchange *x)
{
    return decide(x, true);
}

val api_reject(exchange *x)
{
    return decide(x, false);
}

val api_resolve(exchange *x)
{
    val word = val_get(x->input, "resolution"), result = val_get(x->input, "value");
    pawl_resolution resolution = val_is_str(word, "done")    ? PAWL_RESOLVE_DONE
                                 : val_is_str(word, "retry") ? PAWL_RESOLVE_RETRY
                                                             : PAWL_RESOLVE_FAIL;
    if ((resolution == PAWL_RESOLVE_DONE) != (result != NULL))
        return pawl_fail("invalid",
                         "\"done\" needs a \"value\", which may be null, and the others take none");
    return pawl_resolve(
        x->server->host, route_text(x, "id"), resolution,
        &(pawl_command_opts){.by = caller(x), .reason = route_member(x, "reason"), .value = result});
}

val api_cancel(exchange *x)
{
    const pawl_command_opts options = {.by = caller(x), .reason = route_member(x, "reason")};
    return api_report(x, pawl_cancel(x->server->host, route_text(x, "id"), &options));
}

val api_signal(exchange *x)
{
    return api_report(x, pawl_signal(x->server->host, route_text(x, "id"), route_text(x, "name"), x->input));
}

val api_retry(exchange *x)
{
    return pawl_retry(x->server->host, route_text(x, "id"),
                      &(pawl_retry_opts){.repeat_once = val_is_true(val_get(x->input, "repeat_once"))});
}
