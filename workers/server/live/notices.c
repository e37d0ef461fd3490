#include "workers/server/live/notices.h"

#include "workers/server/live/follower.h"

static void count(tally *t, const pawl_event *e)
{
    if ((size_t)e->kind < COUNT_OF(t->events))
        t->events[e->kind]++;
    if (e->kind == PAWL_EVENT_RUN_ENDED)
        t->ended[val_failed_as(e->value, "cancelled") ? RUN_CANCELLED
                 : val_failed(e->value)               ? RUN_FAILED
                                                      : RUN_COMPLETED]++;
}

void server_observe(const pawl_event *e, void *data)
{
    server *s = data;
    count(&s->tally, e);
    if (!e->run)
        return;
    /* Any other value may hold a reply that the checks have not read. */
    slice text = val_slice(e->kind == PAWL_EVENT_DELTA || e->kind == PAWL_EVENT_PROGRESS ? e->value : NULL);
    const char *name = e->name ? e->name : "";
    notices *n = &s->notices;
    pthread_mutex_lock(&n->mutex);
    buf_add(&n->left, &(notice){e->kind, e->attempt, .text.len = text.len}, sizeof(notice));
    buf_add(&n->left, e->run, strlen(e->run) + 1);
    buf_add(&n->left, name, strlen(name) + 1);
    buf_add(&n->left, text.data, text.len);
    pthread_mutex_unlock(&n->mutex);
    uv_async_send(&n->news);
}

void notices_deliver(server *s)
{
    pthread_mutex_lock(&s->notices.mutex);
    buf taken = s->notices.left;
    s->notices.left = (buf){0};
    pthread_mutex_unlock(&s->notices.mutex);
    if (taken.failed)
        topics_lose_track(s);
    for (const char *at = taken.data; !taken.failed && at && at < taken.data + taken.len;) {
        notice n;
        memcpy(&n, at, sizeof n);
        n.run = at + sizeof n;
        n.name = n.run + strlen(n.run) + 1;
        n.text.data = n.name + strlen(n.name) + 1;
        at = n.text.data + n.text.len;
        topics_hear(s, &n);
        changes_hear(s, &n);
    }
    buf_free(&taken);
}

static void on_news(uv_async_t *news)
{
    notices_deliver(news->data);
}

int notices_open(server *s)
{
    s->notices = (notices){PTHREAD_MUTEX_INITIALIZER, .news.data = s};
    return uv_async_init(&s->loop, &s->notices.news, on_news);
}

void notices_free(notices *n)
{
    buf_free(&n->left);
}
