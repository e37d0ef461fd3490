/* A library's front desk: two handlers and a welcome, none of which asks a model. See bare.yaml. */
#define _GNU_SOURCE /* for strcasestr */
#include <errno.h>
#include <pawl/pawl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static pawl_val welcome(pawl_ctx *c, pawl_val turn)
{
    (void)c, (void)turn;
    return pawl_str("Welcome to the library. Ask when it is open, or say \"brief me at 7\".");
}

static pawl_val opening_hours(pawl_ctx *c, pawl_val turn)
{
    (void)c;
    const char *message = pawl_get_str(turn, "message");
    if (!strcasestr(message, "library") || !strcasestr(message, "open"))
        return NULL;
    return pawl_str("The library is open 9:00 to 17:00, Monday to Friday.");
}

static pawl_val save_brief(pawl_io *io, pawl_val time)
{
    (void)io;
    pawl_val text =
        pawl_strf("%02d:%02d", (int)pawl_get_int(time, "hour"), (int)pawl_get_int(time, "minute"));
    FILE *file = fopen("brief.txt", "w");
    bool written = file && fprintf(file, "%s\n", pawl_as_str(text)) > 0;
    if ((file && fclose(file) != 0) || !written)
        return pawl_fail("brief", "cannot write brief.txt: %s", strerror(errno));
    return text;
}

static const pawl_step_def SET_BRIEF = {.name = "set_brief", .fn = save_brief};

/* Takes a number of `least` to two digits off the front of `text`; -1 if there is none. */
static long take_number(const char **text, size_t least)
{
    size_t digits = strspn(*text, "0123456789");
    long number = digits >= least && digits <= 2 ? strtol(*text, NULL, 10) : -1;
    *text += digits;
    return number;
}

/* It claims only what it understands in full, so "brief me at 7 pm" passes on. */
static pawl_val brief(pawl_ctx *c, pawl_val turn)
{
    static const char LEAD[] = "brief me at ";
    const char *rest = pawl_get_str(turn, "message");
    if (strncasecmp(rest, LEAD, strlen(LEAD)) != 0)
        return NULL;
    rest += strlen(LEAD);
    long hour = take_number(&rest, 1), minute = 0;
    if (*rest == ':') {
        rest++;
        minute = take_number(&rest, 2);
    }
    if (hour < 0 || hour > 23 || minute < 0 || minute > 59 || rest[strspn(rest, ".!\n")] != '\0')
        return NULL;
    pawl_val time =
        pawl_step(c, &SET_BRIEF, pawl_object("hour", pawl_int(hour), "minute", pawl_int(minute), NULL));
    return pawl_reply(pawl_strf("Your daily brief is set for %s.", pawl_as_str(time)),
                      pawl_object("time", time, NULL));
}

void pawl_setup(pawl_app *app)
{
    pawl_add_handler(
        app, &(pawl_handler_def){.name = "opening_hours", .fn = opening_hours, .trace = "opening hours"});
    pawl_add_handler(app, &(pawl_handler_def){.name = "brief", .fn = brief, .trace = "daily brief"});
    pawl_add_handler(
        app,
        &(pawl_handler_def){.name = "welcome", .fn = welcome, .trace = "first-chat welcome", .opener = true});
}
