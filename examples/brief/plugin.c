/* Two tools that set and stop a daily brief. Each session has a schedule of its own. See README.md. */
#include <pawl/pawl.h>
#include <stdlib.h>

static const char NO_SESSION[] = "A brief belongs to a conversation. Use `pawl chat`, or add --session NAME.";

/* NULL outside a session. */
static const char *schedule_name(void)
{
    pawl_val session = pawl_setting("session");
    return pawl_kind_of(session) == PAWL_STR ? pawl_as_str(pawl_strf("brief.%s", pawl_as_str(session)))
                                             : NULL;
}

static pawl_val set_brief(pawl_ctx *c, pawl_val arguments)
{
    const char *name = schedule_name(), *zone = pawl_get_str(arguments, "zone");
    if (!name)
        return pawl_str(NO_SESSION);
    char *rest;
    long hour = strtol(pawl_get_str(arguments, "time"), &rest, 10);
    long minute = *rest == ':' ? strtol(rest + 1, NULL, 10) : 0;

    /* Each brief is a turn of this agent in this session, and only those turns notify. */
    pawl_val delivery =
        pawl_parse("{\"notify\": [{\"command\": [\"sh\", \"-c\", \"{ cat; echo; } >>inbox.jsonl\"]}]}");
    pawl_set_schedule(c, name,
                      &(pawl_schedule_opts){.cron = pawl_as_str(pawl_strf("%ld %ld * * *", minute, hour)),
                                            .zone = zone,
                                            .input = pawl_str("Write my daily brief."),
                                            .settings = delivery});
    return pawl_strf("Your daily brief is set for %02ld:%02ld in %s.", hour, minute, zone);
}

static pawl_val stop_brief(pawl_ctx *c, pawl_val arguments)
{
    (void)arguments;
    const char *name = schedule_name();
    if (!name)
        return pawl_str(NO_SESSION);
    bool had_one = pawl_as_bool(pawl_unset_schedule(c, name));
    return pawl_str(had_one ? "Your daily brief is stopped." : "You have no daily brief.");
}

void pawl_setup(pawl_app *app)
{
    pawl_add_tool(app, &(pawl_tool_def){
                           .name = "set_brief",
                           .description = "Set or change the time of the daily brief.",
                           .parameters =
                               "{\"type\": \"object\", \"required\": [\"time\", \"zone\"], \"properties\": {"
                               "\"time\": {\"type\": \"string\", \"pattern\": \"^[0-9]{1,2}(:[0-9]{2})?$\"},"
                               "\"zone\": {\"type\": \"string\", \"description\": \"An IANA time zone\"}}}",
                           .workflow = set_brief});
    pawl_add_tool(app, &(pawl_tool_def){.name = "stop_brief",
                                        .description = "Stop the daily brief.",
                                        .workflow = stop_brief});
}
