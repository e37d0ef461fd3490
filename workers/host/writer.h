/* The thread that writes the pump's batches, so that the loop goes on while the disk syncs. */
#pragma once

#include "sdk/pump/pump.h"

#include <pthread.h>
#include <semaphore.h>

typedef struct {
    pump *pump;
    void (*ready)(void *data);
    void *data;
    sem_t work;
    pthread_t thread;
    bool started, closing;
    atomic_bool written;
} writer;

/* `ready` is called on the writer's thread after each batch. */
void writer_init(writer *w, pump *p, void (*ready)(void *data), void *data);
/* False if there is no thread to be had, and then the caller must write the batch itself. */
bool writer_begin(writer *w);
bool writer_has_finished(writer *w); /* true once for each batch */
void writer_free(writer *w);
