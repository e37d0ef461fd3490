/* Every limit in Pawl. docs/limits.md explains each one to users. */
#pragma once

#define LIMIT_ID_BYTES 200                    /* run ids, and names of workflows, steps and signals */
#define LIMIT_VALUE_BYTES (64L * 1024 * 1024) /* one value, packed or as JSON text */
#define LIMIT_VALUE_DEPTH 256                 /* lists and objects inside one another */
#define LIMIT_SCOPE_DEPTH 200                 /* scopes inside one another */
#define LIMIT_STACK_BYTES (256L * 1024)       /* the stack of one scope */
#define LIMIT_RESIDENT_RUNS 2048              /* runs that one process holds in memory */
#define LIMIT_IGNORED_CALLS 1000000           /* durable calls that a failed scope may still make */
#define LIMIT_STEP_THREADS 256                /* step bodies that block at the same time */
