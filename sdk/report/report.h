/* Runs and requests, as callers see them. */
#pragma once

#include "engine/shared/requests.h"
#include "sdk/host/host.h"

val report_of(pawl_host *h, arena *a, const run_info *info);
/* The requests of a run and its descendants (of all runs, for NULL) that nobody has decided, oldest first;
 * or a failure. One whose deadline has passed is left out, or with `overdue` shown as expired. */
val report_requests(pawl_host *h, arena *a, const run_info *of, bool overdue);
/* True if a cancel of its run, or of one above it, is on its way to withdraw the request. */
bool report_is_withdrawn(pawl_host *h, arena *a, const request *q);
bool report_is_overdue(pawl_host *h, const request *q);
