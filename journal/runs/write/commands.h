/* Commands, in two passes: a plan decides which are accepted and writes nothing, so that a refused
 * operation leaves no trace; then they are delivered. */
#pragma once

#include "journal/runs/content/blobs.h"
#include "journal/runs/tables/head.h"

typedef struct accepted_command accepted_command;

/* A zeroed plan is empty. It borrows its commands, and the caller frees `targets`. */
typedef struct {
    map targets; /* each run that was named, as the commands so far will leave it */
    accepted_command *first, *last;
} command_plan;

/* Tells the plan what the run that sends the commands is about to become. */
void commands_plan_sender(txn *t, command_plan *plan, const run_head *head);
/* Adds the command to the plan, or says why it is refused. */
store_result commands_plan(txn *t, command_plan *plan, blob_plan *blobs, const store_command *command);
void commands_deliver(txn *t, const command_plan *plan);
/* Whether any accepted command is for this run. */
bool commands_reach(const command_plan *plan, slice id);
