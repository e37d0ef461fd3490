/* From an agent file and options to the settings of a run, for the commands that start or describe one. */
#include "journal/base/limits.h"
#include "sdk/agent/turn/pipeline.h"
#include "sdk/frame.h"
#include "workers/agentfile/agentfile.h"
#include "workers/cli/commands/commands.h"

#include <string.h>

static bool takes_id(cli *c, const char *option)
{
    static const char ALLOWED[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.:@+=";
    const char *id = cli_value(c, option);
    if (!id || (id[strspn(id, ALLOWED)] == '\0' && strlen(id) <= LIMIT_ID_BYTES))
        return true;
    cli_fail(c, CODE_USAGE, "--%s takes up to %d ASCII letters, digits and - _ . : @ + =", option,
             LIMIT_ID_BYTES);
    return false;
}

val settings_read(cli *c, const char *agent_file)
{
    static const char *const OF_A_TURN[] = {"session", "profile", "opener"};
    arena *a = frame_arena();
    if (!takes_id(c, "id") || !takes_id(c, "session"))
        return NULL;
    val settings = agentfile_settings(a, &(agentfile_sources){.agent_file = agent_file,
                                                              .model = cli_value(c, "model"),
                                                              .budget = cli_value(c, "budget"),
                                                              .policy = cli_value(c, "policy"),
                                                              .queue = cli_value(c, "queue")});
    for (size_t i = 0; i < COUNT_OF(OF_A_TURN) && !val_failed(settings); i++)
        if (cli_value(c, OF_A_TURN[i]))
            settings = val_with(a, settings, OF_A_TURN[i], val_text(a, slice_of(cli_value(c, OF_A_TURN[i]))));
    if (!val_failed(settings))
        return settings;
    cli_refuse(c, settings);
    return NULL;
}

val settings_pipeline(cli *c, const char *agent_file, val settings)
{
    arena *a = frame_arena();
    val pipeline = c->host ? pawl_pipeline(c->host, settings) : pipeline_resolve(a, settings, NULL);
    if (!val_failed(pipeline))
        return pipeline;
    cli_refuse(c, agentfile_locate(a, agent_file, pipeline));
    return NULL;
}

bool settings_open(cli *c, val settings, const cli_opening *how)
{
    val agent = val_get(settings, "agent");
    if (!agent)
        return cli_open(c, how);
    /* What code registers is known only once it is set up, and that opens the store. */
    if (cli_has_code(c) || val_get(agent, "plugins"))
        return cli_open(c, how) && settings_pipeline(c, c->operands[0], settings);
    return settings_pipeline(c, c->operands[0], settings) && cli_open(c, how);
}
