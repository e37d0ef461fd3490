/* `check`: reads files as `run` would, and touches no store. */
#include "sdk/value/frame.h"
#include "workers/agentfile/agentfile.h"
#include "workers/cli/commands/commands.h"

#include <string.h>
#include <strings.h>

static bool count_line(const lines *file, val input, slice text, void *data)
{
    (void)file, (void)input, (void)text;
    ++*(int64_t *)data;
    return true;
}

static int check_batch(cli *c, const char *path)
{
    lines file;
    int64_t count = 0;
    val failure = lines_open(frame_arena(), path, &file);
    int code = failure ? cli_refuse(c, failure) : each_read(c, &file, count_line, &count);
    lines_close(&file);
    if (code == CODE_OK && c->json)
        pen_json(&c->out, pawl_object("inputs", pawl_int(count), NULL));
    else if (code == CODE_OK)
        pen_line(&c->out, INK_PLAIN, "%s: a good batch of %s", path, format_count(count, "input").text);
    return code;
}

/* The pipeline with no profile, or NULL if any is bad. */
static val check_pipelines(cli *c, const char *path, val settings)
{
    val profiles = val_get(val_get(settings, "agent"), "profiles");
    bool open = c->host || cli_open(c, &(cli_opening){.no_store = true});
    val pipeline = open ? settings_pipeline(c, path, settings) : NULL;
    bool good = pipeline != NULL;
    for (size_t i = 0; good && i < val_len(profiles); i++)
        good = settings_pipeline(c, path, pawl_with(settings, "profile", pawl_str(pawl_key_at(profiles, i))));
    return good && settings_check_schedules(c, path, settings) ? pipeline : NULL;
}

static int check_settings(cli *c, const char *path)
{
    val settings = agentfile_check(frame_arena(), path), agent = val_get(settings, "agent");
    if (val_failed(settings))
        return cli_refuse(c, settings);
    val pipeline = agent ? check_pipelines(c, path, settings) : NULL;
    if (agent && !pipeline)
        return CODE_USAGE;
    int64_t tools = (int64_t)(val_len(val_get(agent, "tools")) + val_len(val_get(pipeline, "tools")));
    int64_t servers = (int64_t)val_len(val_get(agent, "mcp"));
    if (c->json)
        pen_json(&c->out, settings);
    else if (agent)
        pen_line(&c->out, INK_PLAIN, "%s: a good agent, %s, with %s%s%s and the provider %s", path,
                 format_member(agent, "name"), format_count(tools, "tool").text, servers ? ", " : "",
                 servers ? format_count(servers, "MCP server").text : "",
                 format_member(val_get(settings, "model"), "provider"));
    else
        pen_line(&c->out, INK_PLAIN, "%s: a good %s", path,
                 val_len(settings) ? val_key_at(settings, 0).data : "policy");
    return CODE_OK;
}

static int check(cli *c)
{
    int code = CODE_OK;
    for (const char **path = c->operands; *path; path++) {
        const char *dot = strrchr(*path, '.');
        bool batch = dot && (strcasecmp(dot, ".jsonl") == 0 || strcasecmp(dot, ".ndjson") == 0);
        code = cli_worse(code, batch ? check_batch(c, *path) : check_settings(c, *path));
        pen_flush(&c->out);
    }
    return code;
}

const cli_command CHECK_COMMAND = {
    "check",
    "FILE...",
    1,
    SIZE_MAX,
    "Check files without running anything",
    "A file is an agent, a model, a script, a budget, a policy, a queue, a list to notify, a skill's\n"
    "plugin.json, or a batch if its name ends in .jsonl. With --json it prints the settings that a run\n"
    "would keep.",
    .run = check};
