/* A program that runs under a libuv loop: its streams, its end, and a timer for its owner. Use it on the
 * loop's thread only.
 *
 * uv_spawn would install a SIGCHLD handler in the program that embeds Pawl, and a uv_pipe_t raises SIGPIPE
 * and cannot be drained at once. So process.h starts the program, and libuv only watches descriptors. */
#pragma once

#include "engine/value/value.h"
#include "workers/process/process.h"

#include <uv.h>

/* As the program numbers them. We write to the first, read the next two, and do both with the last. */
typedef enum { CHILD_IN, CHILD_OUT, CHILD_ERR, CHILD_CHANNEL, CHILD_STREAM_COUNT } child_stream;

/* Only `heard` is ever called from inside one of the functions below, and only from child_drain. */
typedef struct {
    void (*heard)(void *owner, child_stream from, slice piece);
    void (*stirred)(void *owner); /* a stream has been read, written or closed; may be NULL */
    void (*exited)(void *owner);  /* once; process_look says how */
    void (*alarm)(void *owner);   /* for child_set_alarm */
    void (*closed)(void *owner);  /* after child_close: the child's memory may go */
} child_hooks;

typedef struct {
    int fd; /* -1 unless it is open */
    uv_poll_t poll;
    buf unsent;
    size_t sent; /* of `unsent` */
} child_end;

typedef struct {
    const child_hooks *hooks;
    void *owner;
    process process;
    child_end ends[CHILD_STREAM_COUNT];
    uv_poll_t exit_poll;
    uv_timer_t exit_timer, alarm;
    int open_handles;
} child;

typedef struct {
    char *const *argv, *const *environment; /* these three as in a process_plan */
    const char *directory;
    const slice *input; /* all that it is to read; NULL to keep CHILD_IN open */
    bool merge_errors;  /* they come with CHILD_OUT */
    bool with_channel;
} child_plan;

/* child_close must follow, whether or not it starts. */
void child_init(child *c, uv_loop_t *loop, const child_hooks *hooks, void *owner);
/* Returns 0, or an errno value with `why` set. */
int child_start(child *c, const child_plan *plan, problem *why);
/* Closes the streams and stops every hook but `closed`. The process is the owner's to close. */
void child_close(child *c);

bool child_is_running(const child *c);
void child_set_alarm(child *c, uint64_t after_ms, uint64_t repeat_ms);

static inline bool child_is_open(const child *c, child_stream which)
{
    return c->ends[which].fd >= 0;
}

void child_shut(child *c, child_stream which);
/* Reads what is there now and no more: a process left in the background may write for ever. */
void child_drain(child *c, child_stream which);
/* As a line of JSON; false if out of memory. What the program will not take is dropped, and shuts CHILD_IN.
 */
bool child_send(child *c, child_stream which, val message);
/* Sends as much of what is waiting as can go now. */
void child_flush(child *c, child_stream which);

/* Moves bytes from `piece` to `line`, up to and with the first newline. True if there was one. */
bool line_gather(buf *line, slice *piece);
