/* A plugin that was written for release 1.0, with one of each thing that a plugin could add. Never change it.
 */
#include <pawl/pawl.h>
#include <stdio.h>
#include <string.h>

static pawl_val books(pawl_io *io, pawl_val input)
{
    (void)io;
    return pawl_get_int(pawl_current(), "attempt") < 3 ? pawl_fail("busy", "try later") : input;
}

static pawl_val echoes(pawl_io *io, pawl_val input)
{
    (void)io;
    return input;
}

static pawl_val pays(pawl_io *io, pawl_val input)
{
    (void)input;
    return pawl_unsure(io, pawl_fail("lost", "no reply"));
}

static pawl_resolution finds_the_payment(pawl_io *io, pawl_val input, pawl_val *result)
{
    (void)io;
    (void)input;
    *result = pawl_str("paid");
    return PAWL_RESOLVE_DONE;
}

static pawl_val doubles(pawl_io *io, pawl_val arguments)
{
    (void)io;
    return pawl_int(2 * pawl_get_int(arguments, "n"));
}

static const pawl_step_def UNBOOK = {.name = "unbook", .fn = echoes};
static const pawl_step_def BOOK = {.name = "book",
                                   .fn = books,
                                   .undo = &UNBOOK,
                                   .retry = {.attempts = 3, .delay_ms = 1},
                                   .timeout_ms = 60000};
static const pawl_step_def PAY = {.name = "pay", .fn = pays, .once = true, .probe = finds_the_payment};
static const pawl_step_def DOUBLE = {.name = "double", .fn = doubles};
#define NUMBER "{\"type\": \"object\", \"properties\": {\"n\": {\"type\": \"integer\"}}}"

static pawl_val trip(pawl_ctx *c, pawl_val input)
{
    pawl_step(c, &BOOK, input);
    if (strcmp(pawl_get_str(input, "to"), "nowhere") == 0)
        return pawl_fail("no_such_place", "it is not on the map");
    return pawl_step(c, &PAY, input);
}

/* The tool that gets called comes second, so that the array's stride matters. */
static pawl_val sum(pawl_ctx *c, pawl_val model)
{
    const pawl_tool_def tools[] = {{.name = "trip", .workflow = trip},
                                   {.parameters = NUMBER, .step = &DOUBLE}};
    return pawl_llm(c, "ask",
                    &(pawl_llm_opts){.prompt = "Go.", .tools = tools, .tool_count = 2, .model = model});
}

static pawl_val answers(pawl_io *io, pawl_val request)
{
    pawl_val messages = pawl_get(request, "messages"), last = pawl_at(messages, pawl_len(messages) - 1);
    pawl_model_usage(io, &(pawl_usage){.input = 100, .output = 20, .cache_read = 3});
    if (strcmp(pawl_get_str(last, "role"), "tool") != 0)
        return pawl_parse("{\"calls\": [{\"name\": \"double\", \"arguments\": {\"n\": 21}}]}");
    const char *result = pawl_get_str(last, "content");
    pawl_model_stream(io, result, strlen(result));
    return pawl_null();
}

static pawl_val repeats(pawl_ctx *c, pawl_val turn)
{
    (void)c;
    const char *message = pawl_get_str(turn, "message");
    return strncmp(message, "say ", 4) == 0 ? pawl_strf("%s!", message + 4) : pawl_null();
}

static pawl_val forbids_rudeness(pawl_ctx *c, pawl_val subject)
{
    (void)c;
    return strstr(pawl_get_str(subject, "text"), "rude") ? pawl_block("it is rude", NULL) : pawl_null();
}

static void notes(const pawl_event *event, void *path)
{
    if (event->kind != PAWL_EVENT_STEP_ENDED && event->kind != PAWL_EVENT_RUN_ENDED)
        return;
    FILE *file = fopen(path, "a");
    if (file) {
        (void)fprintf(file, "%s %s %d %s\n", event->run, event->name, (int)event->attempt,
                      pawl_failed(event->value) ? "failed" : pawl_json(event->value));
        (void)fclose(file);
    }
}

/* The host copies all but a step's definition, so the rest is overwritten once it has been given. */
void pawl_setup(pawl_app *app)
{
    static char texts[][80] = {"trip", "repeat", "manners", "mine", "double", NUMBER}, heard[] = "heard";
    static pawl_handler_def handler = {.name = texts[1], .fn = repeats, .trace = texts[1]};
    static pawl_tool_def tool = {
        .name = texts[4], .description = texts[4], .parameters = texts[5], .step = &DOUBLE};
    pawl_add_workflow(app, texts[0], trip);
    pawl_add_workflow(app, "sum", sum);
    pawl_add_step(app, &UNBOOK);
    pawl_add_handler(app, &handler);
    pawl_add_check(app, texts[2], PAWL_PRE_RESPONSE, forbids_rudeness);
    pawl_add_model_client(app, texts[3], answers);
    pawl_add_tool(app, &tool);
    pawl_observe(app, notes, heard);
    memset(texts, 0, sizeof texts);
    memset(&handler, 0, sizeof handler);
    memset(&tool, 0, sizeof tool);
}
