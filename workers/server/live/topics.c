/* From the host's notices to drafts, and to the followers of each run. */
#include "workers/server/live/follower.h"

#include <stdlib.h>

static void free_topic(topic *t)
{
    buf_free(&t->draft);
    free(t->run);
    free(t);
}

static topic *open_topic(server *s, const char *run)
{
    topic *t = map_get(&s->topics, slice_of(run));
    if (t || !(t = calloc(1, sizeof *t)))
        return t;
    if ((t->run = strdup(run)) && map_put(&s->topics, slice_of(t->run), t))
        return t;
    free_topic(t);
    return NULL;
}

static void close_if_unused(server *s, topic *t)
{
    if (t->followers.count == 0 && t->models == 0 && t->draft.len == 0)
        free_topic(map_remove(&s->topics, slice_of(t->run)));
}

bool topics_join(server *s, follower *f)
{
    f->topic = open_topic(s, f->reader.run);
    if (f->topic)
        list_push(&f->topic->followers, &f->link);
    return f->topic != NULL;
}

void topics_leave(server *s, follower *f)
{
    list_remove(&f->link);
    if (f->topic)
        close_if_unused(s, f->topic);
    f->topic = NULL;
}

static void drop_draft(topic *t)
{
    buf_free(&t->draft);
    t->writing = false;
}

static void take_back(topic *t)
{
    drop_draft(t);
    LIST_EACH(&t->followers, follower, link, f)
        if (!f->remark)
            follower_reset(f);
}

/* The draft was not the answer: the run has gone on to something else. */
static void close_remark(topic *t)
{
    LIST_EACH(&t->followers, follower, link, f)
        f->remark |= f->in_step && t->draft.len > 0;
    drop_draft(t);
}

static void add_chunk(topic *t, const notice *n)
{
    if (t->muted || t->models == 0)
        return;
    if (!t->writing) {
        LIST_EACH(&t->followers, follower, link, f)
            if (f->in_step)
                follower_reset(f);
    }
    t->writing = true;
    t->attempt = n->attempt;
    if (!buf_add(&t->draft, n->text.data, n->text.len)) {
        t->muted = true;
        take_back(t);
        return;
    }
    LIST_EACH(&t->followers, follower, link, f) {
        f->in_step = f->in_step && !reply_is_backed_up(f->exchange);
        if (f->in_step)
            follower_add_text(f, n->text);
        else
            follower_look(f);
    }
}

static void begin_model(topic *t)
{
    t->muted = ++t->models > 1;
    if (t->muted && t->writing)
        take_back(t);
    else
        close_remark(t);
}

void topics_hear(server *s, const notice *n)
{
    topic *t =
        n->kind == PAWL_EVENT_MODEL_STARTED ? open_topic(s, n->run) : map_get(&s->topics, slice_of(n->run));
    if (!t)
        return;
    if (n->kind == PAWL_EVENT_DELTA) {
        add_chunk(t, n);
    } else if (n->kind == PAWL_EVENT_RESET) {
        take_back(t);
    } else if (n->kind == PAWL_EVENT_MODEL_STARTED) {
        begin_model(t);
    } else if (n->kind == PAWL_EVENT_MODEL_ENDED || n->kind == PAWL_EVENT_RETRYING) {
        t->models -= t->models > 0;
        t->writing = t->writing && t->models > 0;
    } else if (n->kind == PAWL_EVENT_TOOL_STARTED && !t->writing) {
        close_remark(t);
    } else if (n->kind == PAWL_EVENT_RUN_PARKED || n->kind == PAWL_EVENT_RUN_ENDED) {
        t->models = 0;
        drop_draft(t);
    }
    LIST_EACH(&t->followers, follower, link, f) {
        if (n->kind == PAWL_EVENT_PROGRESS)
            follower_progress(f, n);
        else if (n->kind != PAWL_EVENT_DELTA)
            follower_look(f);
    }
    close_if_unused(s, t);
}

void topics_poll(server *s)
{
    size_t cursor = 0;
    for (topic *t = NULL; (t = map_next(&s->topics, &cursor));)
        LIST_EACH(&t->followers, follower, link, f)
            follower_look(f);
}

void topics_lose_track(server *s)
{
    size_t cursor = 0;
    for (topic *t = NULL; (t = map_next(&s->topics, &cursor));) {
        t->muted = true;
        take_back(t);
    }
}

void topics_free(server *s)
{
    size_t cursor = 0;
    for (topic *t = NULL; (t = map_next(&s->topics, &cursor));)
        free_topic(t);
    map_free(&s->topics);
}
