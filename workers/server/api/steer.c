/* Commands to runs and requests. The name on record is the token's, which the caller cannot choose. */
#include "workers/server/api/api.h"

static const char *caller(const exchange *x)
{
    return val_str_or(val_get(x->token, "name"), "");
}

static val decide(exchange *x, bool approve)
{
    return pawl_decide(
        x->server->host, route_text(x, "id"),
        &(pawl_decision){approve, caller(x), route_member(x, "reason"), val_get(x->input, "value")});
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
    pawl_resolution resolution = val_is_str(word, "done")    ? PAWL_DONE
                                 : val_is_str(word, "retry") ? PAWL_RETRY
                                                             : PAWL_FAIL;
    if ((resolution == PAWL_DONE) != (result != NULL))
        return pawl_fail("invalid",
                         "\"done\" needs a \"value\", which may be null, and the others take none");
    return pawl_resolve(x->server->host, route_text(x, "id"), resolution, result, caller(x));
}

val api_cancel(exchange *x)
{
    const char *given = route_member(x, "reason");
    val reason =
        given && *given ? pawl_strf("%s (by %s)", given, caller(x)) : pawl_strf("cancelled by %s", caller(x));
    return api_report(x, val_failed(reason)
                             ? reason
                             : pawl_cancel(x->server->host, route_text(x, "id"), val_slice(reason).data));
}

val api_signal(exchange *x)
{
    return api_report(x, pawl_signal(x->server->host, route_text(x, "id"), route_text(x, "name"), x->input));
}

val api_retry(exchange *x)
{
    return pawl_retry(x->server->host, route_text(x, "id"),
                      &(pawl_rerun_opts){.repeat_once = val_is_true(val_get(x->input, "repeat_once"))});
}
