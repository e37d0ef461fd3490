/* The workflow PAWL_AGENT. Its setting "agent" is the definition, so a run needs no file once it has started.
 * All members but "name" may be absent. sdk/flow/agent_setting.c refuses any that it does not list.
 *
 *   name, description, system, max_rounds, refusal, schedules
 *   output_schema    a JSON Schema
 *   tools            see tools.h
 *   mcp              see mcp.h
 *   plugins          [path]
 *   handlers         [{name, match?, reply?, tool?, arguments?, metadata?, trace?, guard_output?, enabled?}]
 *   openers          the same, with no match
 *   intercept_order  [name]
 *   profiles         {NAME: {intercept_order?, enable?, disable?}}
 *   input_screen     {refuse?: [label], local_only?: [label]}
 *   input_guard      {instructions, model?}
 *   output_guard     {instructions, model?}
 *   protect          {secrets_env?: [variable], identity?: [literal], terms?: [literal], disable?: [check]}
 *   checks           [{name, hook, match, reason?, tools?: [name]}] */
#pragma once

#include <pawl/pawl.h>

pawl_val agent_workflow(pawl_ctx *c, pawl_val message);
