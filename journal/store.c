/* Passes each call of store.h on to its back end. */
#include "journal/backend.h"

#include <endian.h>
#include <string.h>

store *store_open_again(store *s, problem *p)
{
    return s->backend->open_again(s, p);
}

void store_close(store *s)
{
    if (s)
        s->backend->close(s);
}

void store_write(store *s, store_op *const *ops, size_t count, int64_t now_ms)
{
    for (size_t i = 0; i < count; i++) {
        problem p;
        if (op_check_arguments(ops[i], &p))
            op_clear_results(ops[i]);
        else
            op_refuse(ops[i], STORE_FAILED, p.message);
    }
    if (count > 0)
        s->backend->write(s, ops, count, now_ms);
}

store_result store_get_run(store *s, store_reader *r, const char *id, run_info *info)
{
    *info = (run_info){0};
    return s->backend->get_run(s, r, id, info);
}

store_result store_list_runs(store *s, store_reader *r, const run_filter *filter, run_info **runs,
                             size_t *count)
{
    static const run_filter all = {0};
    *runs = NULL;
    *count = 0;
    return s->backend->list_runs(s, r, filter ? filter : &all, runs, count);
}

store_result store_read(store *s, store_reader *r, const char *id, uint64_t from, size_t limit,
                        store_record **records, size_t *count)
{
    *records = NULL;
    *count = 0;
    return s->backend->read(s, r, id, from ? from : 1, limit, records, count);
}

store_result store_list_rows(store *s, store_reader *r, const char *prefix, size_t limit, store_row **rows,
                             size_t *count)
{
    *rows = NULL;
    *count = 0;
    return s->backend->list_rows(s, r, prefix ? prefix : "", limit, rows, count);
}

store_result store_get_row(store *s, store_reader *r, const char *key, store_row *row)
{
    *row = (store_row){.key = key};
    return s->backend->get_row(s, r, key, row);
}

store_result store_read_blobs(store *s, store_reader *r, const digest *head, store_blob **blobs,
                              size_t *count)
{
    *blobs = NULL;
    *count = 0;
    return s->backend->read_blobs(s, r, head, blobs, count);
}

store_result store_read_kept(store *s, store_reader *r, const char *id, store_blob **blobs, size_t *count)
{
    *blobs = NULL;
    *count = 0;
    return s->backend->read_kept(s, r, id, blobs, count);
}

store_result store_read_inbox(store *s, store_reader *r, const char *id, const inbox_entry **inbox,
                              size_t *count)
{
    *inbox = NULL;
    *count = 0;
    return s->backend->read_inbox(s, r, id, inbox, count);
}

store_result store_dump_rows(store *s, store_reader *r, const char *after, size_t limit, row_change **rows,
                             size_t *count)
{
    *rows = NULL;
    *count = 0;
    return s->backend->dump_rows(s, r, after ? after : "", limit, rows, count);
}

store_result store_set_seal(store *s, const char *from, const char *to, problem *p)
{
    if (strlen(to) <= STORE_SEAL_BYTES)
        return s->backend->set_seal(s, from, to, p);
    problem_set(p, "a seal is longer than %d bytes", STORE_SEAL_BYTES);
    return STORE_FAILED;
}

store_result store_get_seal(store *s, store_reader *r, const char **text)
{
    *text = "";
    return s->backend->get_seal(s, r, text);
}

store_standing store_stand(store *s)
{
    return s->backend->stand(s);
}

store_result store_list_owners(store *s, store_reader *r, store_owner **owners, size_t *count)
{
    *owners = NULL;
    *count = 0;
    return s->backend->list_owners(s, r, owners, count);
}

store_result store_renew(store *s, store_reader *r, const char ***runs, size_t *count)
{
    *runs = NULL;
    *count = 0;
    return s->backend->renew(s, r, runs, count);
}

store_result store_verify(store *s, store_check *check, problem *p)
{
    return s->backend->verify(s, check, p);
}

bool store_backup(store *s, const char *folder, problem *p)
{
    return store_is_folder(folder) ? s->backend->backup(s, folder, p)
                                   : problem_set(p, "a copy of a store goes into a folder; name one");
}

int store_hint_fd(store *s)
{
    return s->backend->hint_fd(s);
}

void store_clear_hint(store *s)
{
    s->backend->clear_hint(s);
}

digest store_blob_id(const digest *parent, slice body)
{
    static const digest none;
    slice parts[] = {digest_slice(parent ? parent : &none), body};
    return hash_digest(parts, COUNT_OF(parts));
}

digest store_chain(const digest *before, const store_record *record)
{
    char front[sizeof before->bytes + 1 + sizeof(uint64_t)];
    uint64_t time_ms = htobe64((uint64_t)record->time_ms);
    memcpy(front, before->bytes, sizeof before->bytes);
    front[sizeof before->bytes] = (char)record->type;
    memcpy(front + sizeof before->bytes + 1, &time_ms, sizeof time_ms);
    slice parts[] = {{front, sizeof front}, record->body};
    return hash_digest(parts, COUNT_OF(parts));
}
