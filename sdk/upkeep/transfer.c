/* Taking things out of a store, and bringing them in: backups, exports and imports. */
#include "sdk/upkeep/transfer.h"
#include "engine/shared/status.h"
#include "sdk/host/host.h"
#include "sdk/upkeep/archive.h"
#include "sdk/upkeep/new_file.h"

#include <errno.h>
#include <fcntl.h>
#include <pawl/upkeep.h>
#include <unistd.h>

enum { READ_BYTES = 1 << 16 };

typedef struct {
    pawl_host *host;
    const char *path, *run;
    arena arena;
    buf file, runs;
} transfer;

pawl_val pawl_backup(pawl_host *h, const char *folder)
{
    arena *a = NULL;
    problem p;
    val failure = host_enter(h, __func__, &a);
    if (failure)
        return failure;
    return store_backup(h->store, folder, &p) ? val_null() : host_store_failure(a, p.message);
}

static val carry_out(transfer *t, const char *function, val (*work)(transfer *t))
{
    arena *out = NULL;
    val result = host_enter(t->host, function, &out);
    if (result)
        return result;
    if (!t->path || !*t->path)
        return val_fail(out, "invalid", "%s needs the name of a file", function);
    result = val_copy(out, val_unless_starved(&t->arena, work(t)));
    buf_free(&t->file);
    buf_free(&t->runs);
    arena_free(&t->arena);
    return result;
}

static val summary(arena *a, const char *root, size_t runs)
{
    return val_object(a, "id", val_str(a, root), "runs", val_int(a, (int64_t)runs), NULL);
}

static val add_run(transfer *t, const run_info *info)
{
    arena *a = &t->arena, held = {0};
    store *s = t->host->store;
    store_reader reader = {&held};
    store_record *records = NULL;
    store_blob *blobs = NULL;
    store_past past = {info->status, info->created_ms, info->updated_ms, info->replay_from, info->detail};
    store_command run = {COMMAND_START, info->id,     .workflow = info->workflow,
                         info->name,    info->parent, .past = &past};
    val failure = NULL;
    if (info->damage)
        failure = host_store_failure(a, info->damage);
    else if (store_read(s, &reader, info->id, 1, 0, &records, &run.record_count) != STORE_OK ||
             store_read_kept(s, &reader, info->id, &blobs, &run.blob_count) != STORE_OK)
        failure = host_store_failure(a, reader.problem.message);
    else if (!status_ended(info->status) || run.record_count != info->position)
        failure = val_fail(
            a, "refused",
            "run %s has not ended, and a copy of it would repeat its work; wait for it, or cancel it",
            info->id);
    run.records = records;
    run.blobs = blobs;
    if (!failure)
        archive_add_run(&t->file, &held, &run);
    t->file.failed |= held.failed;
    arena_free(&held);
    return failure;
}

static val write_file(transfer *t)
{
    int error = new_file_write(t->path, 0600, buf_slice(&t->file));
    if (error == ENOSPC || error == EDQUOT || error == EFBIG || error == EIO)
        return val_fail(&t->arena, "store", "cannot write %s: %s", t->path, strerror(error));
    return error ? val_fail(&t->arena, "invalid", "cannot make %s: %s; name a new file", t->path,
                            strerror(error))
                 : NULL;
}

static val export_family(transfer *t)
{
    arena *a = &t->arena;
    store_reader reader = {a};
    run_info info, *members = NULL;
    size_t count = 0;
    val failure = host_find_run(t->host, a, t->run, &info);
    if (failure)
        return failure;
    if (store_list_runs(t->host->store, &reader, &(run_filter){.root = info.root}, &members, &count) !=
        STORE_OK)
        return host_store_failure(a, reader.problem.message);
    if (count == 0 || strcmp(members->id, info.root) != 0)
        return val_fail(a, "refused", "run %s cannot be exported, since its root %s is gone", info.id,
                        info.root);
    for (size_t i = 0; i < count && !failure; i++)
        failure = add_run(t, &members[i]);
    archive_seal(&t->file);
    if (!failure)
        failure = t->file.failed ? val_out_of_memory() : write_file(t);
    return failure ? failure : summary(a, info.root, count);
}

val transfer_export(pawl_host *h, const char *run, const char *path)
{
    return carry_out(&(transfer){h, path, run}, __func__, export_family);
}

/* It stops early at what is no export, which may be endless. */
static val read_file(transfer *t)
{
    int fd = open(t->path, O_RDONLY | O_CLOEXEC);
    ssize_t len = fd < 0 ? -1 : 1;
    const size_t front = strlen(ARCHIVE_NAME);
    while (len > 0 && (t->file.len < front || memcmp(t->file.data, ARCHIVE_NAME, front) == 0)) {
        size_t before = t->file.len;
        char *room = buf_extend(&t->file, READ_BYTES);
        len = room ? TEMP_FAILURE_RETRY(read(fd, room, READ_BYTES)) : 0;
        buf_truncate(&t->file, before + (len > 0 ? (size_t)len : 0));
    }
    val failure =
        len < 0 ? val_fail(&t->arena, "invalid", "cannot read %s: %s", t->path, strerror(errno)) : NULL;
    if (fd >= 0)
        close(fd);
    return t->file.failed ? val_out_of_memory() : failure;
}

/* Each run must be one that the engine could have left, and must not attach itself to a run of this store. */
static val check_run(transfer *t, const store_command *run, map *earlier)
{
    val id = host_run_id(t->host, &t->arena, run->run);
    tree history = {.whole = true};
    tree_result loaded =
        val_failed(id) ? TREE_MALFORMED : tree_load(&history, run->records, run->record_count);
    bool sound = loaded == TREE_OK && history.root && history.root->end &&
                 (run->parent ? map_get(earlier, slice_of(run->parent)) != NULL : earlier->count == 0);
    tree_free(&history);
    if (loaded == TREE_NO_MEMORY || !map_put(earlier, slice_of(run->run), t))
        return val_out_of_memory();
    if (loaded == TREE_NEWER)
        return val_fail(&t->arena, "invalid", "%s: run %s " OF_NEWER_PAWL, t->path, run->run);
    return sound
               ? NULL
               : val_fail(&t->arena, "invalid",
                          "%s: run %s is malformed or lacks its parent; export it again", t->path, run->run);
}

static val import_family(transfer *t)
{
    arena *a = &t->arena;
    problem p;
    val failure = read_file(t);
    if (!failure && !archive_read(buf_slice(&t->file), a, &t->runs, &p))
        failure = val_fail(a, "invalid", "%s %s", t->path, p.message);
    store_submission family = {BUF_ITEMS(&t->runs, store_command), BUF_COUNT(&t->runs, store_command)};
    map earlier = {0};
    for (size_t i = 0; i < family.command_count && !failure; i++)
        failure = check_run(t, &family.commands[i], &earlier);
    map_free(&earlier);
    if (failure)
        return failure;
    store_op op = host_submit(t->host, a, family);
    if (op.result == STORE_EXISTS)
        return val_fail(a, "refused",
                        "this store has run %s, or one of its children, already; import into another",
                        family.commands->run);
    if (op.result == STORE_NOT_FOUND)
        return val_fail(a, "invalid", "%s lacks part of a conversation; export it again", t->path);
    return op.result == STORE_OK ? summary(a, family.commands->run, family.command_count)
                                 : host_store_failure(a, op.why);
}

val transfer_import(pawl_host *h, const char *path)
{
    return carry_out(&(transfer){h, path}, __func__, import_family);
}
