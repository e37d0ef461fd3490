/* A user's workflow that makes one request, as its input describes. */
#include <pawl/pawl.h>

static pawl_val member(pawl_val object, const char *key)
{
    return pawl_has(object, key) ? pawl_get(object, key) : NULL;
}

static pawl_val fetch(pawl_ctx *c, pawl_val input)
{
    pawl_val reply = pawl_http(c, "fetch",
                               &(pawl_http_opts){.url = pawl_get_str(input, "url"),
                                                 .values = member(input, "values"),
                                                 .body = member(input, "body"),
                                                 .once = pawl_has(input, "once"),
                                                 .retry = {.attempts = 2, .delay_ms = 1}});
    return pawl_has(input, "catch") && pawl_catch(c) ? pawl_failure_data(reply) : reply;
}

void pawl_setup(pawl_app *app)
{
    pawl_add_workflow(app, "fetch", fetch);
}
