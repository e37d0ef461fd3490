#include "journal/runs/write/commands.h"

#include "journal/runs/tables/inbox.h"
#include "journal/runs/tables/log.h"
#include "journal/runs/txn/counters.h"

typedef struct {
    bool exists, ended, cancelled, reached;
    slice root;
} target;

struct accepted_command {
    const store_command *command;
    slice root;
    accepted_command *next;
};

static target *add_target(txn *t, command_plan *plan, slice id, const run_head *head)
{
    target *run = txn_need(t, ARENA_NEW(&t->scratch, target));
    if (!run || !map_put(&plan->targets, id, run))
        return txn_need(t, NULL);
    if (head)
        *run = (target){true, state_has_ended(&head->state), head->cancel_requested, false, head->root};
    return run;
}

/* NULL on error. */
static target *find_target(txn *t, command_plan *plan, const char *id)
{
    target *run = map_get(&plan->targets, slice_of(id));
    if (run)
        return run;
    run_head head;
    bool exists = head_find(t, slice_of(id), &head);
    return txn_ok(t) ? add_target(t, plan, slice_of(id), exists ? &head : NULL) : NULL;
}

void commands_plan_sender(txn *t, command_plan *plan, const run_head *head)
{
    add_target(t, plan, head->id, head);
}

static store_result plan_start(txn *t, command_plan *plan, blob_plan *blobs, const store_command *command,
                               target *run)
{
    if (run->exists)
        return STORE_EXISTS;
    const target *parent = command->parent ? find_target(t, plan, command->parent) : NULL;
    if (command->parent && (!parent || !parent->exists))
        return STORE_NOT_FOUND;
    if (blobs_plan(t, blobs, command->blobs, command->blob_count) != STORE_OK)
        return STORE_NOT_FOUND;
    run->exists = true;
    run->ended = command->past != NULL;
    run->root = parent ? parent->root : slice_of(command->run);
    return STORE_OK;
}

static store_result plan_mail(const store_command *command, target *run)
{
    if (!run->exists)
        return STORE_NOT_FOUND;
    store_result result = command_verdict(command, run->ended, run->cancelled);
    run->cancelled |= result == STORE_OK && command->type == COMMAND_CANCEL;
    return result;
}

store_result commands_plan(txn *t, command_plan *plan, blob_plan *blobs, const store_command *command)
{
    target *run = find_target(t, plan, command->run);
    accepted_command *accepted = txn_need(t, ARENA_NEW(&t->scratch, accepted_command));
    if (!run || !accepted)
        return t->error;
    store_result result =
        command->type == COMMAND_START ? plan_start(t, plan, blobs, command, run) : plan_mail(command, run);
    if (result != STORE_OK)
        return result;
    run->reached = true;
    *accepted = (accepted_command){command, run->root, NULL};
    *(plan->last ? &plan->last->next : &plan->first) = accepted;
    plan->last = accepted;
    return STORE_OK;
}

static void start(txn *t, const store_command *command, slice root)
{
    run_head head = {.state = state_of_start(command, root, counters_next_run(t), t->now_ms)};
    if (command->past)
        head.detail = body_store(t, command->past->detail);
    log_append(t, &head, command->records, command->record_count, NULL, command->blobs, command->blob_count);
    head_save(t, NULL, &head);
}

static void post(txn *t, const store_command *command)
{
    run_head before;
    if (!head_find(t, slice_of(command->run), &before)) {
        INVARIANT(!txn_ok(t)); /* the plan found it */
        return;
    }
    run_head head = before;
    inbox_add(t, &head, command);
    state_receive(&head.state, command, t->now_ms);
    head_save(t, &before, &head);
}

void commands_deliver(txn *t, const command_plan *plan)
{
    for (const accepted_command *next = plan->first; next && txn_ok(t); next = next->next) {
        if (next->command->type == COMMAND_START)
            start(t, next->command, next->root);
        else
            post(t, next->command);
        t->sends_hint = true;
    }
}

bool commands_reach(const command_plan *plan, slice id)
{
    const target *run = map_get(&plan->targets, id);
    return run && run->reached;
}
