#include "journal/kv/lmdb/environment.h"

#include "journal/kv/lmdb/data_file.h"
#include "journal/kv/marker.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* The map is never resized, since that would pull it from under readers. It costs only address space. */
#define LARGEST_MAP_BYTES ((size_t)1 << (sizeof(size_t) >= 8 ? 40 : 30))
#define SMALLEST_MAP_BYTES ((size_t)16 << 20)
#define NEARLY_FULL_BYTES (4 << 20)
#define READER_SLOTS 2048
#define IDENTITY_KEY "identity"

/* TABLE_HOT is LMDB's unnamed database, whose page every commit rewrites anyway. */
static const char *const TABLE_NAMES[TABLE_COUNT] = {
    [TABLE_LOG] = "log",     [TABLE_RUNS] = "runs",          [TABLE_IDS] = "ids",
    [TABLE_LISTS] = "lists", [TABLE_DUE] = FIRST_TABLE_NAME, [TABLE_INBOX] = "inbox",
    [TABLE_ROWS] = "rows",   [TABLE_SHARED] = "shared",
};

static pthread_mutex_t open_stores_lock = PTHREAD_MUTEX_INITIALIZER;
static list open_stores;

static bool disk_is_nearly_full(const environment *e)
{
    struct statvfs disk;
    return fstatvfs(e->folder, &disk) == 0 && disk.f_bavail * disk.f_frsize < NEARLY_FULL_BYTES;
}

static store_result explain(const environment *e, int error, problem *p)
{
    switch (error) {
    case MDB_CORRUPTED:
    case MDB_PAGE_NOTFOUND:
    case MDB_CURSOR_FULL:
    case MDB_INCOMPATIBLE:
    case MDB_INVALID:
    case MDB_NOTFOUND:
    case MDB_KEYEXIST:
    case MDB_BAD_TXN: /* a cursor met a bad page earlier, and said only that it had found nothing */
    case MDB_BAD_VALSIZE:
        problem_set(p, DATA_FILE " is damaged (%s); restore the store from a backup", mdb_strerror(error));
        return STORE_DAMAGED;
    case MDB_MAP_FULL:
    case MDB_MAP_RESIZED:
        problem_set(p,
                    "it has outgrown the %zu MiB that this process could map; purge old runs, or raise "
                    "the limit on address space (ulimit -v)",
                    e->map_bytes >> 20);
        break;
    case ENOMEM:
        problem_set(p, "out of memory");
        break;
    case MDB_PANIC:
        problem_set(p, "an earlier write to the disk failed; check the disk, then start again");
        break;
    case EIO: /* LMDB's word for a short write too */
    case ENOSPC:
    case EDQUOT:
    case EFBIG:
        if (error == ENOSPC || disk_is_nearly_full(e))
            problem_set(p, "the disk is full; make room, and work can go on");
        else
            problem_set(p, "cannot write " DATA_FILE ": %s; check that the disk works and has room",
                        mdb_strerror(error));
        break;
    default:
        problem_set(p, "cannot use " DATA_FILE ": %s", mdb_strerror(error));
    }
    return STORE_FAILED;
}

store_result environment_explain(const environment *e, int error, problem *p)
{
    store_result result = explain(e, error, p);
    problem_wrap(p, "store %s", e->path);
    return result;
}

static int map_once(environment *e)
{
    int error = mdb_env_create(&e->lmdb);
    if (error)
        return error;
    error = mdb_env_set_maxdbs(e->lmdb, TABLE_COUNT);
    error = error ? error : mdb_env_set_maxreaders(e->lmdb, READER_SLOTS);
    error = error ? error : mdb_env_set_mapsize(e->lmdb, e->map_bytes);
    unsigned flags = MDB_NOTLS | (e->read_only ? MDB_RDONLY | MDB_NOLOCK : 0);
    error = error ? error : mdb_env_open(e->lmdb, e->path, flags, 0600);
    if (error) {
        mdb_env_close(e->lmdb);
        e->lmdb = NULL;
    }
    return error;
}

static int map_data(environment *e)
{
    struct rlimit space = {RLIM_INFINITY, RLIM_INFINITY};
    (void)getrlimit(RLIMIT_AS, &space);
    e->map_bytes = LARGEST_MAP_BYTES;
    while (e->map_bytes > space.rlim_cur / 2 && e->map_bytes > SMALLEST_MAP_BYTES)
        e->map_bytes /= 2; /* leaves the rest for threads, stacks and the heap */
    int error = map_once(e);
    /* valgrind says EINVAL where `ulimit -v` says ENOMEM. */
    while ((error == ENOMEM || error == EINVAL) && e->map_bytes > SMALLEST_MAP_BYTES) {
        e->map_bytes /= 2;
        error = map_once(e);
    }
    int fd = -1;
    MDB_stat sizes = {0};
    MDB_envinfo info = {0};
    error = error ? error : mdb_env_get_fd(e->lmdb, &fd);
    if (!error && fcntl(fd, F_SETFD, FD_CLOEXEC) != 0)
        error = errno;
    error = error ? error : mdb_env_stat(e->lmdb, &sizes);
    error = error ? error : mdb_env_info(e->lmdb, &info);
    if (error)
        return error;
    e->page_bytes = sizes.ms_psize;
    e->map_bytes = info.me_mapsize;
    return mdb_reader_check(e->lmdb, NULL);
}

/* Opening an existing store only reads, so it does not wait for a writer. */
static int open_tables(environment *e, bool is_new, store_identity *identity, bool *is_ours)
{
    MDB_txn *txn = NULL;
    int error = mdb_txn_begin(e->lmdb, NULL, is_new ? 0 : MDB_RDONLY, &txn);
    if (error)
        return error;
    MDB_val key = {strlen(IDENTITY_KEY), IDENTITY_KEY};
    MDB_val value = {strlen(identity->text), identity->text};
    error = mdb_dbi_open(txn, NULL, 0, &e->tables[TABLE_HOT]);
    if (!error && is_new)
        error = mdb_put(txn, e->tables[TABLE_HOT], &key, &value, 0);
    error = error ? error : mdb_get(txn, e->tables[TABLE_HOT], &key, &value);
    *is_ours = error ? error != MDB_NOTFOUND
                     : slice_equal((slice){value.mv_data, value.mv_size}, slice_of(identity->text));
    for (int table = TABLE_HOT + 1; table < TABLE_COUNT && !error; table++)
        error = mdb_dbi_open(txn, TABLE_NAMES[table], is_new ? MDB_CREATE : 0, &e->tables[table]);
    if (!error)
        return mdb_txn_commit(txn);
    mdb_txn_abort(txn);
    return error;
}

static bool note_damage(const store_options *options)
{
    if (options->damaged)
        *options->damaged = true;
    return false;
}

static bool check_data_file(int folder, const store_options *options, problem *p)
{
    int fd = openat(folder, DATA_FILE, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0 && errno != ENOENT)
        return problem_set(p, "cannot open " DATA_FILE ": %m");
    problem fault = {"is missing"};
    bool whole = fd >= 0 && data_file_check(fd, &fault);
    if (fd >= 0)
        close(fd);
    return whole || problem_set(p, DATA_FILE " %s; restore the store from a backup", fault.message) ||
           note_damage(options);
}

/* LMDB locks the first byte of this file for as long as it has the store open. Closing our descriptor drops
 * this process's own locks, so it must have none. */
static bool others_have_left(int folder, problem *p)
{
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_len = 1};
    int fd = openat(folder, LOCK_FILE, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT || problem_set(p, "cannot open " LOCK_FILE ": %m");
    bool known = fcntl(fd, F_GETLK, &lock) == 0 || problem_set(p, "cannot tell who has it open: %m");
    close(fd);
    return known &&
           (lock.l_type == F_UNLCK ||
            problem_set(p, "process %d has it open; stop all that use it, and try again", (int)lock.l_pid));
}

static bool open_files(environment *e, const store_options *options, problem *p)
{
    store_identity identity;
    bool is_new = options->create && !marker_exists(e->folder);
    if (is_new)
        identity = identity_new();
    if (is_new ? !marker_draft(e->folder, &identity, p)
               : !marker_read(e->folder, &identity, p) || !check_data_file(e->folder, options, p))
        return false;
    bool is_ours = true;
    int error = map_data(e);
    if (options->only_reads && (error == EROFS || error == EACCES || error == EPERM)) {
        if (!others_have_left(e->folder, p))
            return problem_wrap(p, "it cannot be written from here, and so cannot be read while in use");
        e->read_only = true;
        error = map_data(e);
    }
    error = error ? error : open_tables(e, is_new, &identity, &is_ours);
    if (!is_ours)
        return problem_set(p, DATA_FILE " and " MARKER_FILE " are not of the same store; restore both from "
                                        "one backup") ||
               note_damage(options);
    if (error)
        return explain(e, error, p) == STORE_DAMAGED && note_damage(options);
    struct stat data;
    if (fstatat(e->folder, DATA_FILE, &data, 0) != 0)
        return problem_set(p, "cannot open " DATA_FILE ": %m");
    e->process = getpid();
    e->device = data.st_dev;
    e->inode = data.st_ino;
    return !is_new || marker_publish(e->folder, p);
}

static void free_environment(environment *e)
{
    if (e->lmdb)
        mdb_env_close(e->lmdb);
    if (e->folder >= 0)
        close(e->folder);
    free(e->path);
    free(e);
}

static environment *open_first(int folder, const char *path, const store_options *options, problem *p)
{
    environment *e = calloc(1, sizeof *e);
    if (!e) {
        problem_set(p, "out of memory");
        return NULL;
    }
    e->path = strdup(path);
    e->folder = fcntl(folder, F_DUPFD_CLOEXEC, 0);
    bool ready = (e->path && e->folder >= 0) || problem_set(p, "cannot open the folder: %m");
    if (!ready || !open_files(e, options, p)) {
        free_environment(e);
        return NULL;
    }
    list_push(&open_stores, &e->link);
    return e;
}

/* What a child inherited through fork is of no use to it: it holds none of its parent's locks. */
static environment *find_open(int folder)
{
    struct stat data;
    if (fstatat(folder, DATA_FILE, &data, 0) != 0)
        return NULL;
    LIST_EACH(&open_stores, environment, link, e)
        if (e->device == data.st_dev && e->inode == data.st_ino && e->process == getpid())
            return e;
    return NULL;
}

static environment *find_or_open(const char *path, const store_options *options, problem *p)
{
    int folder = folder_enter(path, options->create, p);
    if (folder < 0)
        return NULL;
    pthread_mutex_lock(&open_stores_lock);
    environment *e = find_open(folder);
    if (!e)
        e = open_first(folder, path, options, p);
    if (e)
        e->holders++;
    pthread_mutex_unlock(&open_stores_lock);
    if (e && e->read_only)
        close(folder); /* the environment's copy of the descriptor keeps the lock */
    else
        folder_leave(folder);
    return e;
}

/* In a program started with a standard stream closed, one of LMDB's files would take its number, and the
 * next message printed would land in the store. So those numbers are held while the files are opened. */
environment *environment_open(const char *path, const store_options *options, problem *p)
{
    int held[STDERR_FILENO + 1];
    for (size_t i = 0; i < COUNT_OF(held); i++)
        held[i] = open("/", O_PATH | O_CLOEXEC);
    environment *e = find_or_open(path, options, p);
    for (size_t i = 0; i < COUNT_OF(held); i++)
        if (held[i] >= 0)
            close(held[i]);
    return e;
}

environment *environment_open_alone(int folder, const char *path, problem *p)
{
    environment *e = NULL;
    pthread_mutex_lock(&open_stores_lock);
    if (find_open(folder))
        problem_set(p, "this process has it open; close it first");
    else if (others_have_left(folder, p) && (e = open_first(folder, path, &(store_options){0}, p)))
        e->holders++;
    pthread_mutex_unlock(&open_stores_lock);
    return e;
}

void environment_hold(environment *e)
{
    pthread_mutex_lock(&open_stores_lock);
    e->holders++;
    pthread_mutex_unlock(&open_stores_lock);
}

void environment_release(environment *e)
{
    pthread_mutex_lock(&open_stores_lock);
    if (--e->holders == 0) { /* closed under the lock, or it would drop the locks of the next to open */
        list_remove(&e->link);
        free_environment(e);
    }
    pthread_mutex_unlock(&open_stores_lock);
}
