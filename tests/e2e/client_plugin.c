/* The model client "playback". Its options are a list of replies, of which it gives the one that the
 * conversation has reached: {"stream"?: [piece...], "gap_ms"?, "hold"?: a name, "then"?: what to return}.
 * Each request becomes a line of the file "requests", and each hold two of "held". */
#include <pawl/pawl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void append(const char *path, const char *line)
{
    FILE *file = fopen(path, "ae");
    if (file) {
        (void)fprintf(file, "%s\n", line);
        (void)fclose(file);
    }
}

/* With the name "deaf" it does not heed a cancel. */
static void hold(pawl_io *io, const char *name)
{
    const char *path = pawl_as_str(pawl_strf("hold-%s", name));
    append("held", name);
    while (access(path, F_OK) == 0 && (strcmp(name, "deaf") == 0 || !pawl_stopping(io)))
        usleep(5000);
    append("held", pawl_stopping(io) ? "stopped" : "released");
}

static pawl_val play(pawl_io *io, pawl_val request)
{
    pawl_val messages = pawl_get(request, "messages");
    size_t reached = 0;
    for (size_t i = 0; i < pawl_len(messages); i++)
        reached += strcmp(pawl_get_str(pawl_at(messages, i), "role"), "assistant") == 0;
    append("requests",
           pawl_json(pawl_with(pawl_with(request, "model", NULL), "state", pawl_str(pawl_state(io)))));
    pawl_val reply = pawl_at(pawl_get(pawl_get(request, "model"), "options"), reached);
    pawl_model_usage(io, &(pawl_usage){.input = 100, .output = 20});
    for (size_t i = 0; pawl_has(reply, "stream") && i < pawl_len(pawl_get(reply, "stream")); i++) {
        const char *piece = pawl_as_str(pawl_at(pawl_get(reply, "stream"), i));
        for (; *piece; piece++)
            pawl_model_stream(io, piece, 1);
        if (pawl_has(reply, "gap_ms"))
            usleep((useconds_t)pawl_get_int(reply, "gap_ms") * 1000);
    }
    if (pawl_has(reply, "hold"))
        hold(io, pawl_get_str(reply, "hold"));
    return pawl_has(reply, "then") ? pawl_get(reply, "then") : pawl_null();
}

void pawl_setup(pawl_app *app)
{
    static char state[] = "the plugin's";
    pawl_set_state(app, state);
    pawl_add_model_client(app, "playback", play);
}
