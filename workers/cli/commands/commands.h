/* The commands, and what several of them share. */
#pragma once

#include "workers/cli/cli.h"
#include "workers/cli/lines.h"

extern const cli_command RUN_COMMAND, RESUME_COMMAND, WORK_COMMAND, LS_COMMAND, APPROVALS_COMMAND,
    SHOW_COMMAND, APPROVE_COMMAND, REJECT_COMMAND, RESOLVE_COMMAND, CANCEL_COMMAND, SIGNAL_COMMAND,
    RETRY_COMMAND, RERUN_COMMAND, REPLAY_COMMAND, CHECK_COMMAND, CHAT_COMMAND, SESSIONS_COMMAND,
    TRACE_COMMAND, HANDLERS_COMMAND, AUDIT_COMMAND, AUDIT_KEYGEN_COMMAND, AUDIT_EXPORT_COMMAND,
    AUDIT_VERIFY_COMMAND, SERVE_COMMAND, SCHEDULES_COMMAND, UNSCHEDULE_COMMAND, WORKERS_COMMAND;
extern const cli_command GC_COMMAND, FORGET_COMMAND, DISCARD_COMMAND, VERIFY_COMMAND, BACKUP_COMMAND,
    RESTORE_COMMAND, COMPACT_COMMAND, EXPORT_COMMAND, IMPORT_COMMAND, MIGRATE_COMMAND;
extern const cli_command COMPLETE_COMMAND;

// clang-format off
#define QUIET_OPTION {"quiet", NULL, "show no progress"}
#define DETACH_OPTION {"detach", NULL, "only queue the work, for `work` or `resume` to do"}
#define PARALLEL_OPTION {"parallel", "N", "how many runs to drive at once (default: 8 for agents, else 256)"}
#define PROFILE_OPTION {"profile", "NAME", "order and enable handlers by this profile of the agent file"}
#define MODEL_OPTION {"model", "YAML", "use this model"}
#define SETTINGS_OPTIONS \
    PROFILE_OPTION, MODEL_OPTION, {"budget", "YAML", "limit cost, tokens or time"}, \
    {"policy", "YAML", "answer approvals by these rules, before the agent file's"}
// clang-format on

/* Agents mostly wait for a model's server, which has limits of its own. */
enum { AGENTS_AT_ONCE = 8 };

/* settings.c. All of these say why if they fail. */

/* A run's settings, from the options and the agent file, which may be NULL. NULL on failure. */
val settings_read(cli *c, const char *agent_file);
/* What pipeline_of gives for settings that were read from `agent_file`. Only an agent with code in C needs
 * the host to be open. NULL on failure. */
val settings_pipeline(cli *c, const char *agent_file, val settings);
/* cli_open, for a command whose first operand may be an agent file: it also sees that a turn can be taken. */
bool settings_open(cli *c, val settings, const cli_opening *how);
/* Sees that the turns which an agent's schedules start can be taken. The host is needed as above. */
bool settings_check_schedules(cli *c, const char *agent_file, val settings);
/* cli_open, for a command whose operands are the files of `how->agents`: it also checks their schedules. */
bool settings_open_scheduled(cli *c, const cli_opening *how);

/* each.c: `run --each`, once the workflow and its settings are known. Returns the exit code. */
int run_each(cli *c, const char *workflow, const char *name, val settings);
/* each.c: whether a run's id has the form that a line of a batch gets. */
bool each_names_a_line(const char *id);
/* each.c: reads a whole batch file, naming its bad lines, and calls `take` for each good one until that
 * returns false. Returns the exit code so far. */
int each_read(cli *c, lines *file, bool (*take)(const lines *file, val input, slice text, void *data),
              void *data);
