/* The states of a run, and the moves between them.
 *
 *                  command or timer
 *        +------------------------------- waiting, in_doubt, diverged
 *        v                                        ^
 *     queued <----- handed back ------ running ---+---> completed, failed, cancelled
 *        +--------- claimed ----------->  |                          |
 *                                         +---> quarantined          +-- a retry claims a failed run
 *
 * A claim may also take a parked or quarantined run straight to `running`. */
#pragma once

#include "journal/store.h"

const char *status_name(run_status status);
bool status_parse(const char *name, run_status *status);
bool status_ended(run_status status);
bool status_may_move(run_status from, run_status to);
