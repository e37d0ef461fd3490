/* What all back ends do alike with an operation: check its arguments, and reset its results. */
#include "journal/backend.h"
#include "journal/base/limits.h"

#include <string.h>

static bool check_name(const char *what, const char *name, int most_bytes, problem *p)
{
    if (!name || !*name)
        return problem_set(p, "a %s is missing or empty", what);
    if (strnlen(name, (size_t)most_bytes + 1) > (size_t)most_bytes)
        return problem_set(p, "a %s is longer than %d bytes; shorten it: %s", what, most_bytes, name);
    return true;
}

static bool check_id(const char *id, problem *p)
{
    return check_name("run id", id, LIMIT_ID_BYTES, p);
}

static bool check_command(const store_command *command, problem *p)
{
    if ((unsigned)command->type > COMMAND_MESSAGE)
        return problem_set(p, "there is no command of type %u", (unsigned)command->type);
    if (!check_id(command->run, p))
        return false;
    const store_past *past = command->past;
    if (past && ((unsigned)past->status >= RUN_STATUS_COUNT || !(RUN_BIT(past->status) & RUN_ENDED) ||
                 past->replay_from == 0 || past->replay_from > command->record_count + 1))
        return problem_set(
            p, "run %s: a run that is brought in must have ended, and replay from one of its records",
            command->run);
    return command->type != COMMAND_START ||
           (check_name("workflow name", command->workflow, LIMIT_ID_BYTES, p) &&
            (!command->parent || check_id(command->parent, p)));
}

static bool check_change(const row_change *change, problem *p)
{
    if (!check_name("row key", change->row.key, STORE_ROW_KEY_BYTES, p))
        return false;
    if ((unsigned)change->action > ROW_TAKE || (unsigned)change->guard > ROW_SKIP_UNLESS_VERSION)
        return problem_set(p, "the change to row %s has an unknown action or guard", change->row.key);
    if (change->action == ROW_TAKE && change->row.count < 0)
        return problem_set(p, "a negative amount cannot be taken from row %s", change->row.key);
    return !change->purge_with || check_id(change->purge_with, p);
}

static bool check_submission(const store_submission *submission, problem *p)
{
    for (size_t i = 0; i < submission->command_count; i++)
        if (!check_command(&submission->commands[i], p))
            return false;
    for (size_t i = 0; i < submission->change_count; i++)
        if (!check_change(&submission->changes[i], p))
            return false;
    return true;
}

static bool check_commit(const store_commit *commit, problem *p)
{
    if (!check_id(commit->run, p))
        return false;
    if ((unsigned)commit->status >= RUN_STATUS_COUNT)
        return problem_set(p, "run %s: there is no status %u", commit->run, (unsigned)commit->status);
    if (commit->wake_ms < 0)
        return problem_set(p, "run %s: the time to wake is before 1970", commit->run);
    if (commit->replay_from > commit->position + commit->record_count + 1)
        return problem_set(p, "run %s: replay would begin past the end of its records", commit->run);
    store_submission rest = {commit->commands, commit->command_count, commit->changes, commit->change_count};
    return check_submission(&rest, p);
}

static bool check_restored_run(const store_restore *restore, problem *p)
{
    const run_info *run = restore->run;
    if (!run)
        return (restore->record_count == 0 && restore->inbox_count == 0) ||
               problem_set(p, "records and commands can be restored only with their run");
    if (!check_id(run->id, p) || !check_id(run->root, p) || (run->parent && !check_id(run->parent, p)) ||
        !check_name("workflow name", run->workflow, LIMIT_ID_BYTES, p))
        return false;
    return (run->name && run->number > 0 && run->number <= INT64_MAX && run->replay_from > 0 &&
            run->wake_ms >= 0 && (unsigned)run->status < RUN_STATUS_COUNT) ||
           problem_set(p, "run %s cannot be restored, since its head makes no sense", run->id);
}

static bool check_restore(const store_restore *restore, problem *p)
{
    for (size_t i = 0; i < restore->row_count; i++) {
        const row_change *row = &restore->rows[i];
        if (!check_change(row, p))
            return false;
        if (row->action != ROW_CREATE || row->guard != ROW_ALWAYS || row->row.version == 0)
            return problem_set(p, "row %s can be restored only by creating it at a version", row->row.key);
    }
    return check_restored_run(restore, p);
}

bool op_check_arguments(const store_op *op, problem *p)
{
    switch (op->type) {
    case OP_SUBMIT:
        return check_submission(&op->submit, p);
    case OP_CLAIM:
        return !(op->claim.also_statuses & RUN_BIT(RUN_RUNNING)) ||
               problem_set(p, "a claim cannot take runs from an owner that is alive");
    case OP_COMMIT:
        return check_commit(&op->commit, p);
    case OP_PURGE:
        return check_id(op->purge, p);
    case OP_PURGE_FAMILY:
        return check_id(op->family.root, p);
    case OP_DISCARD:
        return check_id(op->discard.run, p) && check_submission(&op->discard.with, p);
    case OP_RESTORE:
        return check_restore(&op->restore, p);
    }
    return problem_set(p, "there is no operation of type %u", (unsigned)op->type);
}

void op_clear_results(store_op *op)
{
    op->result = STORE_OK;
    op->why = NULL;
    op->rows = NULL;
    if (op->type == OP_CLAIM) {
        op->claim.runs = NULL;
        op->claim.run_count = 0;
        op->claim.next_wake_ms = 0;
    } else if (op->type == OP_COMMIT) {
        op->commit.stored_status = RUN_RUNNING;
        op->commit.inbox = NULL;
        op->commit.inbox_count = 0;
    } else if (op->type == OP_PURGE_FAMILY) {
        op->family.run_count = 0;
    }
}

void op_refuse(store_op *op, store_result result, const char *why)
{
    op_clear_results(op);
    op->result = result;
    op->why = op->arena ? arena_str(op->arena, why) : NULL;
}
