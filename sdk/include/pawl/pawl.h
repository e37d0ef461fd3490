/* Pawl: durable workflows and agents. This header brings in the whole API but for <pawl/test.h>. Include only
 * those two: a later version may arrange the others differently. */
#ifndef PAWL_PAWL_H
#define PAWL_PAWL_H

#include <pawl/agent.h>
#include <pawl/approval.h>
#include <pawl/budget.h>
#include <pawl/client.h>
#include <pawl/host.h>
#include <pawl/http.h>
#include <pawl/llm.h>
#include <pawl/schedule.h>
#include <pawl/step.h>
#include <pawl/upkeep.h>
#include <pawl/value.h>
#include <pawl/workflow.h>

#endif
