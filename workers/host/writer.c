#include "workers/host/writer.h"

static void *work(void *data)
{
    writer *w = data;
    for (;;) {
        if (sem_wait(&w->work) != 0)
            continue;
        if (w->closing)
            return NULL;
        pump_write(w->pump);
        atomic_store(&w->written, true);
        w->ready(w->data);
    }
}

void writer_init(writer *w, pump *p, void (*ready)(void *data), void *data)
{
    *w = (writer){p, ready, data};
    sem_init(&w->work, 0, 0);
}

bool writer_begin(writer *w)
{
    w->started = w->started || pthread_create(&w->thread, NULL, work, w) == 0;
    return w->started && sem_post(&w->work) == 0;
}

bool writer_has_finished(writer *w)
{
    return atomic_exchange(&w->written, false);
}

void writer_free(writer *w)
{
    w->closing = true;
    if (w->started) {
        sem_post(&w->work);
        pthread_join(w->thread, NULL);
    }
    sem_destroy(&w->work);
}
