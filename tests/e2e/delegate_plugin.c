/* A handler whose answer comes from a child run, and is held until the turn gets the signal "go". */
#include <pawl/agent.h>

static pawl_val think(pawl_ctx *c, pawl_val input)
{
    return pawl_llm(c, "think", &(pawl_llm_opts){.input = input});
}

static pawl_val delegate(pawl_ctx *c, pawl_val turn)
{
    pawl_val answer = pawl_child(c, "think", pawl_get(turn, "message"), NULL);
    pawl_receive_signal(c, "go", NULL);
    return answer;
}

void pawl_setup(pawl_app *app)
{
    pawl_add_workflow(app, "think", think);
    pawl_add_handler(app, &(pawl_handler_def){.name = "delegate", .fn = delegate});
}
