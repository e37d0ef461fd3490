/* Pawl: durable workflows and agents. This header brings in the whole API. */
#ifndef PAWL_PAWL_H
#define PAWL_PAWL_H

#include <pawl/agent.h>
#include <pawl/client.h>
#include <pawl/guard.h>
#include <pawl/host.h>
#include <pawl/http.h>
#include <pawl/llm.h>
#include <pawl/schedule.h>
#include <pawl/step.h>
#include <pawl/upkeep.h>
#include <pawl/value.h>
#include <pawl/workflow.h>

#endif
