#include "workers/server/crew.h"

static void *work(void *data)
{
    crew *c = data;
    pthread_mutex_lock(&c->mutex);
    while (!c->closing) {
        job *j = LIST_POP(&c->waiting, job, link);
        if (!j) {
            pthread_cond_wait(&c->called, &c->mutex);
            continue;
        }
        pthread_mutex_unlock(&c->mutex);
        j->work(j->data);
        pthread_mutex_lock(&c->mutex);
        list_push(&c->finished, &j->link);
        uv_async_send(&c->news);
    }
    pthread_mutex_unlock(&c->mutex);
    return NULL;
}

static void collect(uv_async_t *news)
{
    crew *c = news->data;
    list finished = {0};
    pthread_mutex_lock(&c->mutex);
    list_move_all(&finished, &c->finished);
    pthread_mutex_unlock(&c->mutex);
    for (job *j = NULL; (j = LIST_POP(&finished, job, link)); c->jobs--)
        j->done(j->data);
}

int crew_start(crew *c, uv_loop_t *loop, size_t threads)
{
    *c = (crew){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, .news.data = c};
    int error = uv_async_init(loop, &c->news, collect);
    while (!error && c->thread_count < threads && c->thread_count < CREW_MOST_THREADS)
        if (!(error = -pthread_create(&c->threads[c->thread_count], NULL, work, c)))
            c->thread_count++;
    return error;
}

void crew_give(crew *c, job *j)
{
    c->jobs++;
    pthread_mutex_lock(&c->mutex);
    list_push(&c->waiting, &j->link);
    pthread_mutex_unlock(&c->mutex);
    pthread_cond_signal(&c->called);
}

void crew_stop(crew *c)
{
    if (c->thread_count == 0)
        return;
    pthread_mutex_lock(&c->mutex);
    c->closing = true;
    pthread_cond_broadcast(&c->called);
    pthread_mutex_unlock(&c->mutex);
    while (c->thread_count > 0)
        pthread_join(c->threads[--c->thread_count], NULL);
}
