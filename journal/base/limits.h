/* Every limit in Pawl. docs/limits.md explains each one to users. */
#pragma once

#define LIMIT_ID_BYTES 200                    /* run ids, and names of workflows, steps and signals */
#define LIMIT_VALUE_BYTES (64L * 1024 * 1024) /* one value, packed or as JSON text */
#define LIMIT_VALUE_DEPTH 256                 /* lists and objects inside one another */
#define LIMIT_GLOB_BYTES 1024                 /* one glob of a policy */
#define LIMIT_SCHEMA_DEPTH 256                /* schemas applied inside one another, through $ref too */
#define LIMIT_SCHEMA_WORK 2000000             /* units of work to validate any value */
#define LIMIT_SCHEMA_WORK_A_BYTE 32           /* and more for each byte of it */
#define LIMIT_SCHEMA_ERRORS 8                 /* faults that one validation names */
#define LIMIT_PATTERN_DEPTH 32                /* groups inside one another in a schema's pattern */
#define LIMIT_PATTERN_HEAP_KIB 16384          /* memory to match one */
#define LIMIT_SCOPE_DEPTH 200                 /* scopes inside one another */
#define LIMIT_STACK_BYTES (256L * 1024)       /* the stack of one scope */
#define LIMIT_RESIDENT_RUNS 2048              /* runs that one process holds in memory */
#define LIMIT_IGNORED_CALLS 1000000           /* durable calls that a failed scope may still make */
#define LIMIT_QUEUE_PLACES 10000              /* runs that one queue lets go on at once */
#define LIMIT_STARVED_ATTEMPTS 3      /* attempts at one step that may run out of memory without counting */
#define LIMIT_SHORTAGES 10            /* times that a run may run out of memory with no progress */
#define LIMIT_SCHEDULE_NAME_BYTES 160 /* which leaves room for the time in its runs' ids */
#define LIMIT_INTERVAL_LEAST_MS 1000  /* of a schedule */
#define LIMIT_INTERVAL_MS (366L * 86400000)    /* likewise, at most */
#define LIMIT_ZONE_BYTES (1024L * 1024)        /* a time zone's file */
#define LIMIT_NOTIFY_ATTEMPTS 100              /* to deliver a notification, unless its target says */
#define LIMIT_NOTIFY_DETAIL_BYTES 65536        /* the request, output or error that one carries */
#define LIMIT_STEP_THREADS 256                 /* step bodies that block at the same time */
#define LIMIT_OUTPUT_BYTES (32L * 1024 * 1024) /* of a program, request or MCP tool, unless it says */
#define LIMIT_COMMAND_ERROR_BYTES 2000 /* the end of a program's standard error that a failure quotes */
#define LIMIT_COMMAND_GRACE_MS 1000    /* between SIGTERM and SIGKILL */
#define LIMIT_SECRET_LEAST_BYTES 4     /* shorter values are not hidden */
#define LIMIT_CHECK_STEPS 4000000L     /* steps that a check's pattern may take on any text */
#define LIMIT_CHECK_STEPS_A_BYTE 16    /* and more for each byte of it, beyond one a byte of the pattern */
#define LIMIT_PROSE_STRETCH_BYTES 80   /* letters and digits in a row that repeat the system prompt */
#define LIMIT_PROSE_LEAST_BYTES 32     /* a system prompt with fewer is not looked for */
#define LIMIT_KEY_LEAST_BYTES 8        /* likewise for a model's key, where people put words such as "none" */
#define LIMIT_SKILL_MESSAGE_BYTES (16L * 1024 * 1024) /* a skill's result, question or scraped page */
#define LIMIT_SKILL_QUESTIONS 1000                    /* approvals in one call of a skill */
#define LIMIT_SKILLS_KEPT 32                          /* processes that wait for an answer */
#define LIMIT_MODEL_PAUSES 8                          /* times that one answer may be paused and continued */
#define LIMIT_MODEL_TRIMS 6     /* shorter requests after one that did not fit the context window */
#define LIMIT_MODEL_FALLBACKS 8 /* models behind the first */
#define LIMIT_MODEL_REPLY_BYTES (256L * 1024 * 1024) /* all that a model server sends for one attempt */
#define LIMIT_RETRY_AFTER_MS (7L * 24 * 3600 * 1000) /* the longest wait that a server can ask for */
#define LIMIT_MODEL_TOKENS 1000000000L               /* tokens of one kind in one request */
#define LIMIT_MODEL_PRICE 1000000                    /* dollars a million tokens */
#define LIMIT_MODEL_PARTS 1024                       /* tool calls and blocks in one answer */
#define LIMIT_YAML_BYTES (16L * 1024 * 1024)         /* an agent, model or policy file */
#define LIMIT_YAML_MERGED_KEYS 100000                /* keys that `<<` copies in one file */
#define LIMIT_BATCH_BYTES (1L << 30)                 /* a file for --each */
#define LIMIT_BATCH_ID_BYTES 100   /* its --id, which leaves room for the rest of its runs' ids */
#define LIMIT_BATCH_PARALLEL 65536 /* runs of a batch that are driven at once */
#define LIMIT_BRANCHES 1024        /* branches of one fork, or tool calls of one reply, at work at once */
#define LIMIT_LIVE_SCOPES \
    24000 /* scopes in one process, past which forks narrow; each takes two mappings \
           */
#define LIMIT_TOOL_RESULT_CHARS 100000              /* of a tool's result, that a model is shown */
#define LIMIT_REPEATED_ROUNDS 5                     /* replies in a row that make the same tool calls */
#define LIMIT_TOOL_NAME_BYTES 64                    /* what providers accept */
#define LIMIT_HANDLER_NAME_BYTES 100                /* of a handler or a check */
#define LIMIT_MCP_MESSAGE_BYTES (32L * 1024 * 1024) /* one message from an MCP server */
#define LIMIT_MCP_TOOLS 1024                        /* tools that one server lists */
#define LIMIT_MCP_PAGES 1024                        /* pages that it lists them on */
#define LIMIT_MCP_QUESTIONS 8                       /* times that one call may ask for more input */
#define LIMIT_MCP_PROBE_MS 3000 /* silence after which a server is taken to want `initialize` */
#define LIMIT_MCP_RESTING 16    /* connections that one process keeps for runs that are waiting */

#define LIMIT_HTTP_BODY_BYTES (8L * 1024 * 1024) /* of a request to the server */
#define LIMIT_HTTP_HEADER_BYTES (36L * 1024)     /* its headers, and the reply's */
#define LIMIT_HTTP_CONNECTIONS 4096              /* of which seven eighths may be streams */
#define LIMIT_HTTP_IDLE_MS 30000                 /* to send a request; see --idle-timeout */
#define LIMIT_DRAIN_MS 5000                      /* for clients to finish once the server is stopping */
#define LIMIT_STREAM_BACKLOG_BYTES (32L * 1024)  /* unsent, past which a stream waits for its client */
#define LIMIT_PAGE_VALUE_BYTES 2048              /* of an input or output in a page of history */
#define LIMIT_TOKEN_LEAST_BYTES 16               /* of a token that other machines may use */
