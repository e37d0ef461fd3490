/* `run`. All that can be wrong with the input is found before the store is opened. */
#include "sdk/value/frame.h"
#include "workers/cli/commands/commands.h"
#include "workers/cli/drive/drive.h"

#include <string.h>
#include <strings.h>
#include <unistd.h>

static bool names_agent_file(const cli *c, const char *target)
{
    const char *dot = strrchr(target, '.');
    if (dot &&
        (strcasecmp(dot, ".yaml") == 0 || strcasecmp(dot, ".yml") == 0 || strcasecmp(dot, ".json") == 0))
        return true;
    return (!cli_has_code(c) || strchr(target, '/')) && access(target, F_OK) == 0;
}

/* What is wrong with this combination of arguments, or NULL. */
static const char *misuse(const cli *c, bool agent)
{
    const char *message = c->operands[1];
    if (message && !agent)
        return "a workflow takes no message; give its input as --input JSON";
    if ((message != NULL) + (cli_value(c, "input") != NULL) + (cli_value(c, "each") != NULL) > 1)
        return "give only one of a message, --input and --each";
    if (cli_value(c, "parallel") && !cli_value(c, "each"))
        return "--parallel goes with --each FILE";
    if (cli_value(c, "retry-failed") && !cli_value(c, "each"))
        return "--retry-failed goes with --each FILE; `retry` continues one run";
    if (!agent && (cli_value(c, "session") || cli_value(c, "profile") || cli_value(c, "opener")))
        return "--session, --profile and --opener go with an agent file";
    if (cli_value(c, "opener") && (message || cli_value(c, "input") || cli_value(c, "each")))
        return "an opener takes no message; leave one of them out";
    if (cli_value(c, "session") && cli_value(c, "each"))
        return "a batch's lines have no order, so they cannot share a --session; pipe them to `chat`";
    if (strcmp(c->operands[0], PAWL_AGENT) == 0)
        return "to run an agent, name its file";
    return NULL;
}

/* Someone who mends an option and types the command again must not think that it took hold. */
static void warn_if_settled(cli *c)
{
    const char *id = cli_value(c, "id");
    bool has_settings = cli_value(c, "model") || cli_value(c, "budget") || cli_value(c, "policy") ||
                        cli_value(c, "session") || cli_value(c, "profile") || cli_value(c, "queue") ||
                        cli_value(c, "notify");
    if (id && has_settings && val_is_str(val_get(pawl_report(c->host, id), "id"), id))
        pen_line(&c->err, INK_WARN,
                 "Note: run %s exists, and keeps the model, budget and policy that it started with.", id);
}

static int run(cli *c)
{
    const char *target = c->operands[0];
    bool agent = names_agent_file(c, target);
    const char *wrong = misuse(c, agent);
    if (wrong)
        return cli_fail(c, CODE_USAGE, "%s", wrong);
    val settings = settings_read(c, agent ? target : NULL);
    if (!settings)
        return CODE_USAGE;
    const char *workflow = agent ? PAWL_AGENT : target;
    const char *name = val_str_or(val_get(val_get(settings, "agent"), "name"), NULL);
    if (cli_value(c, "each"))
        return run_each(c, workflow, name, settings);

    val input = NULL;
    if (!cli_json(c, "--input", cli_value(c, "input"), &input) ||
        !cli_text(c, "the message", c->operands[1], &input))
        return CODE_USAGE;
    if (c->operands[1] && val_len(input) == 0)
        return cli_fail(c, CODE_USAGE, "the message is empty; write one, or leave it out");
    if (!settings_open(c, settings,
                       &(cli_opening){.create = true, .driving = DRIVE_ONE, .workflow = workflow}))
        return CODE_USAGE;
    warn_if_settled(c);
    val id = pawl_start(c->host, workflow, input,
                        &(pawl_start_opts){.id = cli_value(c, "id"), .name = name, .settings = settings});
    return val_failed(id) ? cli_refuse(c, id) : drive_one(c, val_slice(id).data);
}

static const cli_option OPTIONS[] = {
    {"input", "JSON", "the workflow's input"},
    {"id", "ID", "name the run or the batch; if it exists, continue or report it"},
    DETACH_OPTION,
    {"each", "FILE", "one run for each line of JSON; the same command continues the batch"},
    PARALLEL_OPTION,
    {"retry-failed", NULL, "with --each, continue the runs that have failed"},
    {"session", "SESSION", "continue this conversation, or start it"},
    {"opener", "NAME", "answer with this opener, in place of a message"},
    SETTINGS_OPTIONS,
    {"queue", "YAML", "wait for a place in this queue"},
    {"notify", "YAML", "tell these commands or webhooks when the run needs someone or ends"},
    QUIET_OPTION,
    {NULL}};

const cli_command RUN_COMMAND = {
    "run",
    "AGENT.yaml|WORKFLOW [MESSAGE]",
    1,
    2,
    "Start a run, and drive it",
    "It goes on until the run ends or needs someone. The answer goes to standard output, and progress to\n"
    "standard error. The MESSAGE - is read from standard input. YAML is a file, or is written out:\n"
    "  --model '{provider: openai, name: qwen3, base_url: \"http://127.0.0.1:8080/v1\"}'\n"
    "  --budget '{cost: 2.50, time: 10m}'\n"
    "  --queue '{name: gpu, limit: 2}'\n"
    "  --notify '{command: [./tell.sh], events: [request, failed]}'\n"
    "  --policy '[{request: restart, action: approve}]'",
    OPTIONS,
    run};
