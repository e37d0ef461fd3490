#include "sdk/host/board.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef struct family {
    list watches;
    char root[];
} family;

void board_init(board *b)
{
    *b = (board){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
}

void board_free(board *b)
{
    map_free(&b->families);
    pthread_cond_destroy(&b->written);
    pthread_mutex_destroy(&b->mutex);
}

void watcher_init(watcher *w)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&w->news, &attributes);
    pthread_condattr_destroy(&attributes);
    w->fired = (list){0};
}

void watcher_free(watcher *w)
{
    pthread_cond_destroy(&w->news);
}

static family *family_new(board *b, const char *root)
{
    size_t size = strlen(root) + 1;
    family *f = calloc(1, sizeof *f + size);
    if (!f)
        return NULL;
    memcpy(f->root, root, size);
    if (map_put(&b->families, slice_of(f->root), f))
        return f;
    free(f);
    return NULL;
}

bool board_watch(board *b, watch *w, const char *root)
{
    pthread_mutex_lock(&b->mutex);
    family *f = map_get(&b->families, slice_of(root));
    w->family = f ? f : family_new(b, root);
    if (w->family)
        list_push(&w->family->watches, &w->family_link);
    pthread_mutex_unlock(&b->mutex);
    return w->family != NULL;
}

void board_unwatch(board *b, watch *w)
{
    if (!w->family)
        return;
    pthread_mutex_lock(&b->mutex);
    list_remove(&w->family_link);
    list_remove(&w->fired_link);
    if (w->family->watches.count == 0)
        free(map_remove(&b->families, slice_of(w->family->root)));
    w->family = NULL;
    pthread_mutex_unlock(&b->mutex);
}

bool board_is_watching(const watch *w, const char *root)
{
    return w->family && strcmp(w->family->root, root) == 0;
}

watch *board_next_fired(board *b, watcher *w)
{
    pthread_mutex_lock(&b->mutex);
    watch *fired = LIST_POP(&w->fired, watch, fired_link);
    pthread_mutex_unlock(&b->mutex);
    return fired;
}

void board_sleep(board *b, watcher *w, int64_t wait_ms)
{
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    int64_t nanoseconds = until.tv_nsec + wait_ms % 1000 * 1000000;
    until.tv_sec += wait_ms / 1000 + nanoseconds / 1000000000;
    until.tv_nsec = nanoseconds % 1000000000;
    pthread_mutex_lock(&b->mutex);
    for (int error = 0; w->fired.count == 0 && !b->stopped && error == 0;)
        error = wait_ms > 0 ? pthread_cond_timedwait(&w->news, &b->mutex, &until)
                            : pthread_cond_wait(&w->news, &b->mutex);
    pthread_mutex_unlock(&b->mutex);
}

void board_submit(board *b, submission *s)
{
    pthread_mutex_lock(&b->mutex);
    list_push(&b->submissions, &s->link);
    pthread_mutex_unlock(&b->mutex);
}

void board_await(board *b, const submission *s)
{
    pthread_mutex_lock(&b->mutex);
    while (!s->done)
        pthread_cond_wait(&b->written, &b->mutex);
    pthread_mutex_unlock(&b->mutex);
}

void board_set(board *b, bool *flag)
{
    pthread_mutex_lock(&b->mutex);
    *flag = true;
    pthread_mutex_unlock(&b->mutex);
}

void board_stop(board *b)
{
    board_set(b, &b->stopped);
    board_fire(b, NULL);
}

bool board_is_stopped(board *b)
{
    pthread_mutex_lock(&b->mutex);
    bool stopped = b->stopped;
    pthread_mutex_unlock(&b->mutex);
    return stopped;
}

bool board_take(board *b, bool *flag)
{
    pthread_mutex_lock(&b->mutex);
    bool was_set = *flag;
    *flag = false;
    pthread_mutex_unlock(&b->mutex);
    return was_set;
}

void board_take_submissions(board *b, list *into)
{
    pthread_mutex_lock(&b->mutex);
    list_move_all(into, &b->submissions);
    pthread_mutex_unlock(&b->mutex);
}

void board_finish_submissions(board *b, list *written)
{
    if (written->count == 0)
        return;
    pthread_mutex_lock(&b->mutex);
    for (submission *s = NULL; (s = LIST_POP(written, submission, link));)
        s->done = true;
    pthread_cond_broadcast(&b->written);
    pthread_mutex_unlock(&b->mutex);
}

const char **board_roots(board *b, arena *a, size_t *count)
{
    pthread_mutex_lock(&b->mutex);
    const char **roots = arena_array(a, b->families.count + 1, sizeof *roots);
    size_t cursor = 0;
    *count = 0;
    for (family *f = NULL; roots && (f = map_next(&b->families, &cursor));)
        roots[(*count)++] = arena_str(a, f->root);
    pthread_mutex_unlock(&b->mutex);
    return roots;
}

static void fire(family *f)
{
    LIST_EACH(&f->watches, watch, family_link, w) {
        if (w->watcher->fired.count == 0)
            pthread_cond_signal(&w->watcher->news);
        list_push(&w->watcher->fired, &w->fired_link);
    }
}

void board_fire(board *b, const char *root)
{
    pthread_mutex_lock(&b->mutex);
    family *f = root ? map_get(&b->families, slice_of(root)) : NULL;
    if (f)
        fire(f);
    for (size_t cursor = 0; !root && (f = map_next(&b->families, &cursor));)
        fire(f);
    pthread_mutex_unlock(&b->mutex);
}
