/* A store's folder, opened with LMDB. A process has one environment for a store however many handles it
 * opens, because a second one would break LMDB's locks. */
#pragma once

#include "journal/base/list.h"
#include "journal/kv/kv.h"

#include <lmdb.h>
#include <stdatomic.h>
#include <sys/types.h>

#define FIRST_TABLE_NAME "due" /* in the order of keys */

enum { MOST_LAYERS = 32 };

/* Constant while it is held, but for what is atomic. */
typedef struct {
    MDB_env *lmdb;
    MDB_dbi tables[TABLE_COUNT];
    size_t map_bytes, page_bytes;
    int folder;
    bool read_only; /* LMDB's lock file is not used; the folder's lock keeps writers out in its place */
    char *path;     /* for messages */
    /* For layers.c: the checksums of the layers that were last found whole, and monotonic times */
    _Atomic uint64_t whole_layers[MOST_LAYERS];
    _Atomic int64_t layers_trusted_until_ns, layers_shunned_until_ns;
    /* For the table of open stores */
    list_link link;
    size_t holders;
    pid_t process;
    dev_t device;
    ino_t inode;
} environment;

/* Each success of these three is ended by one environment_release. */
environment *environment_open(const char *path, const store_options *options, problem *p);
/* As environment_open, between folder_enter and folder_leave, unless any process has the store open. */
environment *environment_open_alone(int folder, const char *path, problem *p);
void environment_hold(environment *e);
void environment_release(environment *e);

/* Puts an LMDB error into words. Returns STORE_DAMAGED or STORE_FAILED. */
store_result environment_explain(const environment *e, int error, problem *p);
