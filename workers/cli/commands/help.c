/* The list of commands, `help` and `version`. */
#include "workers/cli/commands/commands.h"

enum { SUMMARY_COLUMN = 37, OPTION_HELP_COLUMN = 22 };

static void put_options(pen *p, const char *title, const cli_option *options)
{
    if (!options)
        return;
    pen_end(p);
    pen_line(p, INK_BOLD, "%s", title);
    for (const cli_option *option = options; option->name; option++) {
        pen_put(p, INK_COMMAND, "  --%s %s ", option->name, option->value ? option->value : "");
        pen_pad(p, OPTION_HELP_COLUMN);
        pen_line(p, INK_PLAIN, "%s", option->help);
    }
}

static void describe_program(const cli *c, pen *p)
{
    pen_line(p, INK_PLAIN, "Usage: %s COMMAND [ARGUMENT...] [OPTION...]", cli_name(c));
    pen_line(p, INK_PLAIN, "Runs agents and workflows that never lose finished work.");
    pen_end(p);
    pen_line(p, INK_BOLD, "Commands");
    for (const cli_command *const *command = COMMANDS; *command; command++) {
        if (!(*command)->summary)
            continue;
        pen_put(p, INK_COMMAND, "  %s %s ", (*command)->name, (*command)->operands);
        pen_pad(p, SUMMARY_COLUMN);
        pen_line(p, INK_PLAIN, "%s", (*command)->summary);
    }
    put_options(p, "Options of every command", GLOBAL_OPTIONS);
    pen_end(p);
    pen_line(p, INK_PLAIN,
             "An id may be shortened to a unique prefix. JSON may be @FILE, or - for standard input.");
    pen_line(p, INK_PLAIN,
             "Exit codes: 0 completed, 1 failed, 2 bad usage or input, 3 needs someone, 4 cancelled.");
}

static int help(cli *c)
{
    if (c->operand_count == 0) {
        describe_program(c, &c->out);
        return CODE_OK;
    }
    const cli_command *command = cli_find_command(c, c->operands[0]);
    if (!command)
        return CODE_USAGE;
    if (!command->summary)
        return cli_fail(c, CODE_USAGE, "%s is not for people; see `%s help`", command->name, cli_name(c));
    pen_line(&c->out, INK_PLAIN, "Usage: %s %s %s%s[OPTION...]", cli_name(c), command->name,
             command->operands, *command->operands ? " " : "");
    pen_line(&c->out, INK_PLAIN, "%s.", command->summary);
    if (command->details) {
        pen_end(&c->out);
        pen_block(&c->out, INK_PLAIN, slice_of(command->details), 0);
        pen_finish_line(&c->out);
    }
    put_options(&c->out, "Options", command->options);
    put_options(&c->out, "Options of every command", GLOBAL_OPTIONS);
    return CODE_OK;
}

static int version(cli *c)
{
    if (c->json)
        pen_json(&c->out, pawl_object("version", pawl_str(pawl_version()), NULL));
    else
        pen_line(&c->out, INK_PLAIN, "pawl %s", pawl_version());
    return CODE_OK;
}

static const cli_command HELP_COMMAND = {"help", "[COMMAND]", 0, 1, "Describe a command", .run = help};
static const cli_command VERSION_COMMAND = {"version", "", 0, 0, "Print the version", .run = version};

/* One with no summary is left out of help, the man page and completion. */
const cli_command *const COMMANDS[] = {&RUN_COMMAND,
                                       &CHAT_COMMAND,
                                       &RESUME_COMMAND,
                                       &WORK_COMMAND,
                                       &SERVE_COMMAND,
                                       &WORKERS_COMMAND,
                                       &LS_COMMAND,
                                       &SHOW_COMMAND,
                                       &SESSIONS_COMMAND,
                                       &TRACE_COMMAND,
                                       &APPROVALS_COMMAND,
                                       &APPROVE_COMMAND,
                                       &REJECT_COMMAND,
                                       &RESOLVE_COMMAND,
                                       &SIGNAL_COMMAND,
                                       &CANCEL_COMMAND,
                                       &RETRY_COMMAND,
                                       &RERUN_COMMAND,
                                       &REPLAY_COMMAND,
                                       &SCHEDULES_COMMAND,
                                       &UNSCHEDULE_COMMAND,
                                       &AUDIT_COMMAND,
                                       &AUDIT_KEYGEN_COMMAND,
                                       &AUDIT_EXPORT_COMMAND,
                                       &AUDIT_VERIFY_COMMAND,
                                       &CHECK_COMMAND,
                                       &HANDLERS_COMMAND,
                                       &GC_COMMAND,
                                       &FORGET_COMMAND,
                                       &DISCARD_COMMAND,
                                       &VERIFY_COMMAND,
                                       &BACKUP_COMMAND,
                                       &RESTORE_COMMAND,
                                       &COMPACT_COMMAND,
                                       &EXPORT_COMMAND,
                                       &IMPORT_COMMAND,
                                       &MIGRATE_COMMAND,
                                       &HELP_COMMAND,
                                       &VERSION_COMMAND,
                                       &COMPLETE_COMMAND,
                                       NULL};
