/* Everything that the engine needs from outside. A host fills this in, and the engine calls it on the one
 * thread that drives it. */
#pragma once

#include "engine/base/effect.h"
#include "journal/store.h"

typedef struct pawl_ctx scope;
typedef val (*scope_fn)(scope *c, val input);

/* In the order of pawl_event_kind. */
typedef enum {
    EVENT_RUN_STARTED,
    EVENT_RUN_PARKED,
    EVENT_RUN_ENDED,
    EVENT_STEP_STARTED,
    EVENT_STEP_ENDED,
    EVENT_MODEL_STARTED,
    EVENT_MODEL_ENDED,
    EVENT_TOOL_STARTED,
    EVENT_TOOL_ENDED,
    EVENT_RETRYING,
    EVENT_CHUNK,
    EVENT_ASKED,
    EVENT_WARNING,
    EVENT_RESET,
    EVENT_PROGRESS
} event_kind;

#define EVENT_BIT(kind) (1U << (kind))
#define ALL_EVENTS (~0U)

typedef struct {
    event_kind kind;
    const char *run, *name;
    int64_t attempt;
    val value;
    val settings; /* the run's, which say what must be hidden in `value`; may be NULL */
} event;

typedef struct action action;
struct run;

typedef struct {
    void *data;
    int64_t (*now_ms)(void *data);
    uint64_t (*random)(void *data);
    /* The effect is the host's until it gives it to driver_finished. */
    void (*launch)(void *data, effect *e);
    void (*stop)(void *data, effect *e);
    void (*notify)(void *data, const event *e);
    /* The run has left memory; `status` is what the store now says. */
    void (*released)(void *data, const char *root, run_status status);

    scope_fn (*find_workflow)(void *data, const char *name);
    bool (*find_step)(void *data, const char *name, action *step);
    /* Installs the approvers that a run's settings ask for on its top scope. */
    void (*install_approvers)(scope *top);

    /* What is already on disk, as the store's functions of these names give it. */
    store_result (*get_row)(void *data, store_reader *r, const char *key, store_row *row);
    store_result (*read_blobs)(void *data, store_reader *r, const digest *head, store_blob **blobs,
                               size_t *count);
    store_result (*list_rows)(void *data, store_reader *r, const char *prefix, size_t limit, store_row **rows,
                              size_t *count);

    /* Adds to the run's batch the notifications that its settings ask for. `what` is "request" or its new
     * status, `about` the request, output or failure, and `occasion` an id that is the same for the same
     * news. */
    void (*announce)(void *data, struct run *r, const char *what, const char *occasion, val about);

    unsigned heard; /* the EVENT_BITs that anyone listens for */
} world;
