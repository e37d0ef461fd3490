/* From an agent file and options to the settings of a run, for the commands that start or describe one. */
#include "journal/base/limits.h"
#include "sdk/agent/turn/pipeline.h"
#include "sdk/value/frame.h"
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
                                                              .queue = cli_value(c, "queue"),
                                                              .notify = cli_value(c, "notify")});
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
    val pipeline = c->host ? pipeline_of(c->host, settings) : pipeline_resolve(a, settings, NULL);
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

bool settings_check_schedules(cli *c, const char *agent_file, val settings)
{
    arena *a = frame_arena();
    val schedules = val_get(val_get(settings, "agent"), "schedules");
    for (size_t i = 0; i < val_len(schedules); i++) {
        val schedule = val_at(schedules, i);
        val own = val_with(a, val_with(a, settings, "opener", val_get(schedule, "opener")), "profile",
                           val_get(schedule, "profile"));
        val pipeline = c->host ? pipeline_of(c->host, own) : pipeline_resolve(a, own, NULL);
        if (!val_failed(pipeline))
            continue;
        if (!val_failure_data(pipeline))
            pipeline =
                val_fail_with(a, pipeline, VAL_LIST_OF(a, val_str(a, "schedules"), val_int(a, (int64_t)i)));
        cli_refuse(c, agentfile_locate(a, agent_file, pipeline));
        return false;
    }
    return true;
}

static bool check_all_schedules(cli *c, val agents, bool with_code)
{
    bool good = true;
    for (size_t i = 0; good && i < val_len(agents); i++)
        if (with_code == (cli_has_code(c) || val_get(val_get(val_at(agents, i), "agent"), "plugins")))
            good = settings_check_schedules(c, c->operands[i], val_at(agents, i));
    return good;
}

bool settings_open_scheduled(cli *c, const cli_opening *how)
{
    return check_all_schedules(c, how->agents, false) && cli_open(c, how) &&
           check_all_schedules(c, how->agents, true);
}
