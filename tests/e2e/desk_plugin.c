/* Two handlers and an opener, for the tests of their order and origin. */
#include <pawl/pawl.h>
#include <string.h>

static pawl_val answer_if(pawl_val turn, const char *word, const char *answer)
{
    return strstr(pawl_get_str(turn, "message"), word) ? pawl_str(answer) : NULL;
}

static pawl_val opening_hours(pawl_ctx *c, pawl_val turn)
{
    (void)c;
    return answer_if(turn, "open", "9:00 to 17:00.");
}

static pawl_val brief(pawl_ctx *c, pawl_val turn)
{
    (void)c;
    return answer_if(turn, "brief", "It is set.");
}

static pawl_val welcome(pawl_ctx *c, pawl_val turn)
{
    (void)c, (void)turn;
    return pawl_str("Welcome.");
}

void pawl_setup(pawl_app *app)
{
    pawl_add_handler(app, &(pawl_handler_def){.name = "opening_hours", .fn = opening_hours});
    pawl_add_handler(app, &(pawl_handler_def){.name = "brief", .fn = brief});
    pawl_add_handler(app, &(pawl_handler_def){.name = "welcome", .fn = welcome, .opener = true});
}
