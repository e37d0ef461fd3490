/* A run's calls as they were at one moment, in the order of pawl_history, to be read in any order. One thread
 * uses a history at a time, and it must be closed before its host. */
#pragma once

#include "sdk/host/host.h"

typedef struct run_history run_history;

/* NULL, with a failure in `a`, if the run cannot be read. */
run_history *history_open(pawl_host *h, arena *a, const run_info *info, val *failure);
void history_close(run_history *past); /* may be NULL */
/* True if it is of this run, and the run has no newer record. */
bool history_is_current(const run_history *past, const run_info *info);
size_t history_count(const run_history *past);
/* The index of the call at this position, or the count if there is none. */
size_t history_find(const run_history *past, uint64_t position);
/* An entry of pawl_history, or a failure. It may refer to the history's memory. */
val history_call(const run_history *past, arena *a, size_t index);
bool history_is_inside_check(const run_history *past, size_t index);
