/* Fibers: stacks that take turns on one thread. A fiber stays on the thread that first resumed it, and may
 * be freed wherever it has yielded: nothing on its stack is unwound. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct fiber fiber;

/* Keeps freed stacks for reuse. A zeroed pool is empty. One thread uses it. */
typedef struct {
    fiber *spare;
    size_t spare_count;
    size_t live_count;
} fiber_pool;

/* `entry` must end by yielding, never by returning. NULL if out of memory. */
fiber *fiber_new(fiber_pool *pool, void (*entry)(void *data), void *data);
void fiber_resume(fiber *f);                            /* runs it until it yields */
void fiber_yield(fiber *f);                             /* from inside `f` */
bool fiber_guards(const fiber *f, const void *address); /* true just past the end of its stack */
void fiber_free(fiber_pool *pool, fiber *f);
void fiber_pool_free(fiber_pool *pool);

/* Each fiber has its own C++ exceptions. A C++ library that is loaded late must give its __cxa_get_globals,
 * which may be NULL. The first one counts. */
typedef struct exceptions *(*exceptions_fn)(void);
void fiber_find_exceptions_with(exceptions_fn fn);
