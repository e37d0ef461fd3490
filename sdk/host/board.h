/* Where callers' threads meet the thread that drives runs: they leave writes for its next commit, and say
 * which families of runs they wait for. Every function takes the board's lock. */
#pragma once

#include "journal/base/list.h"
#include "journal/base/map.h"
#include "journal/store.h"

#include <pthread.h>

typedef struct {
    pthread_mutex_t mutex;
    pthread_cond_t written;
    map families;
    list submissions;
    bool stopped;
    bool changed;          /* there may be more to claim */
    bool written_directly; /* so runs in memory may have unread commands */
} board;

/* One waiting thread. */
typedef struct {
    pthread_cond_t news;
    list fired; /* of watch */
} watcher;

typedef struct {
    watcher *watcher;
    struct family *family;
    list_link family_link, fired_link;
} watch;

typedef struct {
    store_op *const *ops;
    size_t count;
    bool done;
    list_link link;
} submission;

void board_init(board *b);
void board_free(board *b);
void watcher_init(watcher *w);
void watcher_free(watcher *w);

/* From callers */

bool board_watch(board *b, watch *w, const char *root); /* false if out of memory */
void board_unwatch(board *b, watch *w);                 /* also one that is not watching */
bool board_is_watching(const watch *w, const char *root);
watch *board_next_fired(board *b, watcher *w);
/* Returns when a watch has fired, the board has stopped, or `wait_ms` (0 for no limit) has passed. */
void board_sleep(board *b, watcher *w, int64_t wait_ms);
void board_submit(board *b, submission *s);
void board_await(board *b, const submission *s);
void board_set(board *b, bool *flag);
void board_stop(board *b);
bool board_is_stopped(board *b);

/* From the driving thread */

bool board_take(board *b, bool *flag); /* and clears it */
void board_take_submissions(board *b, list *into);
void board_finish_submissions(board *b, list *written);
/* The watched roots, copied into `a`. */
const char **board_roots(board *b, arena *a, size_t *count);
void board_fire(board *b, const char *root); /* NULL for all */
