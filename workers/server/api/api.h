/* The routes, by the file that has them. openapi.yaml says what each takes and gives. */
#pragma once

#include "workers/server/routes.h"

route_fn api_health, api_description, api_me, api_catalog, api_models, api_model; /* about.c */
route_fn api_metrics;                                                             /* metrics.c */
route_fn api_start_turn, api_start_agent, api_start_run, api_rerun;               /* start.c */
route_fn api_approve, api_reject, api_resolve, api_cancel, api_signal, api_retry; /* steer.c */
route_fn api_runs, api_inbox, api_sessions;                                       /* lists.c */
route_fn api_run, api_history, api_call, api_audit, api_trace, api_session;       /* look.c */
route_fn api_schedules, api_unschedule;                                           /* schedules.c */
route_fn api_events;                                                              /* events.c */
route_fn api_chat;                                                                /* chat.c */
route_fn api_changes;                                                             /* ../live/changes.c */

/* The settings of an agent on offer, or a failure. */
val api_find_agent(exchange *x, const char *name);
/* Starts a turn with those of `choices` that are settings, unless the request's key or id has started it
 * before. Returns its id or a failure. */
val api_begin_turn(exchange *x, const char *agent, val message, val choices);
/* The report of the run with this id. A failure is passed on. */
val api_report(exchange *x, val id);
