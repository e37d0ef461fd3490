/* Models that the program brings itself, with pawl_add_model_client. An attempt at one is a step body with an
 * effect of its own, so that the model's effect can stream, and can end while a body that was told to stop
 * goes on. Only the body runs on another thread. */
#pragma once

#include "sdk/flow/step.h"
#include "sdk/model/model.h"

#include <pthread.h>

typedef struct client_job {
    effect body;                           /* for step_perform */
    void (*has_news)(struct client_job *); /* called by the body when there is text to take */
    void *data;                            /* for that */

    pthread_mutex_t mutex; /* guards the rest */
    buf streamed;
    size_t taken;
    model_usage usage;
    bool counted;
} client_job;

/* The client that these settings name, in the program or in a plugin of the run's agent; else NULL. It is the
 * `code` of the model's effect. */
const pawl_step_def *client_find(scope *c, val model);

/* NULL if the attempt cannot be made, and then `e` has its outcome. */
client_job *client_open(effect *e, void (*has_news)(client_job *job), void *data);
/* The whole characters that were streamed since the last time, as a string in `a`. */
val client_take(client_job *job, arena *a);
/* Once the body has returned: gives `e` its outcome. There may then be more to take. */
void client_conclude(client_job *job, effect *e);
/* While it has not: tells it to stop, and gives `e` a "cancelled" outcome with what was spent so far. */
void client_stop(client_job *job, effect *e);
void client_free(client_job *job);
