/* One Node process that runs the host of host/: its lines of JSON, what it prints, and its end. Use it on the
 * loop's thread only. */
#pragma once

#include "workers/process/process.h"
#include "workers/process/tail.h"

#include <uv.h>

typedef struct node_process node_process;

typedef struct {
    const char *name, *folder;
    char *const *environment;
    val call;        /* see host/main.mjs */
    const char *log; /* a file to add what it prints to, or NULL */
    const secrets *hidden;

    /* `hidden` and `owner` are borrowed until `ended`, which is the last call. A line has no data if it was
     * too long, which its length then shows, or if memory ran out. */
    void (*heard)(void *owner, slice line);
    void (*ended)(void *owner, process_state state, int number, tail *printed);
    void *owner;
} node_plan;

/* NULL with `why` set if it cannot start. It frees itself once it has ended. */
node_process *node_start(uv_loop_t *loop, const node_plan *plan, problem *why);
bool node_send(node_process *n, val message); /* false if out of memory */
bool node_is_running(const node_process *n);
void node_signal(node_process *n, int number); /* to its whole group */
