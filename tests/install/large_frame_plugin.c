/* A plugin in which one branch has an array that reaches past its stack's guard, to another's stack. */
#include <pawl/pawl.h>
#include <stdio.h>

static pawl_val quote(pawl_val v)
{
    char text[500000];
    (void)snprintf(text, sizeof text, "%s", pawl_json(v));
    return pawl_str(text);
}

static pawl_val each(pawl_ctx *c, pawl_val n)
{
    pawl_sleep(c, 1);
    return pawl_as_int(n) == 1 ? quote(n) : n;
}

static pawl_val large(pawl_ctx *c, pawl_val input)
{
    (void)input;
    return pawl_fork(c, "each", each, pawl_parse("[1, 2, 3, 4]"), NULL);
}

void pawl_setup(pawl_app *app)
{
    pawl_add_workflow(app, "large", large);
}
