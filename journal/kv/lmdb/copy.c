#include "journal/kv/lmdb/copy.h"

#include "journal/kv/lmdb/layers.h"
#include "journal/kv/marker.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define COMPACTED_FILE DATA_FILE ".new"
#define TAKEN "there is a store here already; move it away, or name a new or empty folder"

/* With `like`, the copy gets that file's owner and mode. On failure there is no copy. */
static bool write_copy(environment *e, int folder, const char *name, const struct stat *like, problem *p)
{
    (void)unlinkat(folder, name, 0);
    int fd = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return problem_set(p, "cannot make %s: %m", name);
    int error = mdb_env_copyfd2(e->lmdb, fd, MDB_CP_COMPACT);
    if (!error && like && (fchown(fd, like->st_uid, like->st_gid) != 0 || fchmod(fd, like->st_mode) != 0))
        error = errno;
    if (!error && fsync(fd) != 0)
        error = errno;
    close(fd);
    if (!error)
        return true;
    (void)unlinkat(folder, name, 0);
    if (error > 0)
        return problem_set(p, "cannot write the copy: %s; it needs room for all that the store holds",
                           mdb_strerror(error));
    environment_explain(e, error, p);
    return false;
}

static bool is_own_folder(const environment *e, const char *path)
{
    struct stat own, other;
    return fstat(e->folder, &own) == 0 && stat(path, &other) == 0 && own.st_dev == other.st_dev &&
           own.st_ino == other.st_ino;
}

bool copy_to_folder(environment *e, const char *path, problem *p)
{
    store_identity identity;
    if (!marker_read(e->folder, &identity, p))
        return problem_wrap(p, "store %s", e->path);
    if (is_own_folder(e, path)) /* a read-only environment holds its lock */
        return problem_set(p, "%s: " TAKEN, path);
    int folder = folder_enter(path, true, p);
    if (folder < 0)
        return problem_wrap(p, "%s", path);
    bool done = marker_exists(folder)
                    ? problem_set(p, TAKEN)
                    : marker_draft(folder, &identity, p) && write_copy(e, folder, DATA_FILE, NULL, p) &&
                          marker_publish(folder, p);
    folder_leave(folder);
    return done || problem_wrap(p, "%s", path);
}

static bool measure(int folder, struct stat *data, uint64_t *bytes, problem *p)
{
    if (fstatat(folder, DATA_FILE, data, 0) != 0)
        return problem_set(p, "cannot open " DATA_FILE ": %m");
    *bytes = (uint64_t)data->st_size;
    return true;
}

/* A layer may hold bytes that were deleted since. */
static bool settle(environment *e, problem *p)
{
    int error = layers_settle(e);
    if (error)
        environment_explain(e, error, p);
    return !error;
}

/* Whoever comes meanwhile waits at the folder's lock. The first to open the new file is alone, so LMDB sets
 * up its lock file afresh. */
bool copy_over_itself(const char *path, uint64_t *bytes_before, uint64_t *bytes_after, problem *p)
{
    int folder = folder_enter(path, false, p);
    if (folder < 0)
        return false;
    struct stat data;
    environment *e = environment_open_alone(folder, path, p);
    bool done = e && measure(folder, &data, bytes_before, p) && settle(e, p) &&
                write_copy(e, folder, COMPACTED_FILE, &data, p);
    if (e)
        environment_release(e);
    if (done && (renameat(folder, COMPACTED_FILE, folder, DATA_FILE) != 0 || fsync(folder) != 0))
        done = problem_set(p, "cannot put the new " DATA_FILE " in place: %m");
    done = done && measure(folder, &data, bytes_after, p);
    folder_leave(folder);
    return done;
}

static int count_keys(MDB_txn *txn, MDB_dbi table)
{
    MDB_stat sizes = {0};
    MDB_cursor *cursor = NULL;
    int error = mdb_stat(txn, table, &sizes);
    error = error ? error : mdb_cursor_open(txn, table, &cursor);
    if (error)
        return error;
    size_t seen = 0;
    MDB_val key;
    MDB_val value;
    while (seen <= sizes.ms_entries && !(error = mdb_cursor_get(cursor, &key, &value, MDB_NEXT)))
        seen++;
    mdb_cursor_close(cursor);
    return error == MDB_NOTFOUND && seen == sizes.ms_entries ? 0 : MDB_CORRUPTED;
}

store_result copy_to_nowhere(environment *e, problem *p)
{
    MDB_txn *txn = NULL;
    int error = mdb_txn_begin(e->lmdb, NULL, MDB_RDONLY, &txn);
    for (int table = 0; table < TABLE_COUNT && !error; table++)
        error = count_keys(txn, e->tables[table]);
    mdb_txn_abort(txn);
    int fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (fd < 0) {
        problem_set(p, "cannot open /dev/null: %m");
        return STORE_FAILED;
    }
    error = error ? error : mdb_env_copyfd2(e->lmdb, fd, MDB_CP_COMPACT);
    close(fd);
    return error ? environment_explain(e, error, p) : STORE_OK;
}
