#include "journal/postgres/read/reads.h"

#include "journal/postgres/tables/blobs.h"
#include "journal/postgres/tables/log.h"
#include "journal/postgres/tables/row.h"

static const char GET_HEAD[] = "SELECT " HEAD_COLUMNS IS_OWNED " FROM runs WHERE id = $1";
static const char GET_ROW[] = "SELECT " ROW_COLUMNS " FROM shared_rows WHERE key = $1";

static store_result not_found(store_reader *r, const char *kind, const char *name)
{
    problem_set(&r->problem, "there is no %s %s", kind, name);
    return STORE_NOT_FOUND;
}

static const pg_rows *begin_with_head(pg_link *link, const char *id)
{
    pg_begin_snapshot(link);
    return PG_SEND(link, GET_HEAD, pg_bytes(slice_of(id)));
}

static store_result take_head(pg_link *link, const pg_rows *rows, store_reader *r, const char *id,
                              pg_head *head)
{
    if (!pg_sync(link))
        return STORE_FAILED;
    if (rows->count == 0)
        return not_found(r, "run", id);
    *head = pg_head_of(rows, 0);
    return pg_head_check(head, false, &r->problem);
}

static store_result end_with_head(pg_link *link, const pg_rows *rows, store_reader *r, const char *id,
                                  pg_head *head)
{
    pg_rollback(link);
    return take_head(link, rows, r, id, head);
}

store_result pg_get_run(store *s, store_reader *r, const char *id, run_info *info)
{
    store_result result = STORE_FAILED;
    pg_call call = pg_call_begin((pg_store *)s, CALL_READ);
    while (pg_attempt(&call)) {
        pg_head head;
        const pg_rows *rows = PG_SEND(call.link, GET_HEAD, pg_bytes(slice_of(id)));
        if ((result = take_head(call.link, rows, r, id, &head)) != STORE_OK ||
            (result = pg_head_check(&head, true, &r->problem)) != STORE_OK)
            continue;
        *info = pg_head_describe(&head, pg_get_int(rows, 0, HEAD_COLUMN_COUNT), NULL, r->arena);
        result = pg_copied(r);
    }
    return pg_call_result(&call, result, &r->problem);
}

store_result pg_read(store *s, store_reader *r, const char *id, uint64_t from, size_t limit,
                     store_record **records, size_t *count)
{
    uint64_t after = from - 1 < INT64_MAX ? from - 1 : INT64_MAX;
    uint64_t last = limit > 0 && limit < INT64_MAX - after ? after + limit : INT64_MAX;
    store_result result = STORE_FAILED;
    pg_call call = pg_call_begin((pg_store *)s, CALL_READ);
    while (pg_attempt(&call)) {
        pg_head head;
        const pg_rows *rows = begin_with_head(call.link, id);
        pg_stream log = pg_ask_records_of(call.link, slice_of(id), after, last);
        if ((result = end_with_head(call.link, rows, r, id, &head)) != STORE_OK)
            continue;
        pg_span span = pg_records_from(&head, from);
        span.last = last < span.last ? last : span.last;
        if ((result = pg_take_records(&log, &head, span, r, records)) == STORE_OK)
            *count = (size_t)(span.last - span.after);
    }
    return pg_call_result(&call, result, &r->problem);
}

store_result pg_read_inbox(store *s, store_reader *r, const char *id, const inbox_entry **inbox,
                           size_t *count)
{
    store_result result = STORE_FAILED;
    pg_call call = pg_call_begin((pg_store *)s, CALL_READ);
    while (pg_attempt(&call)) {
        pg_head head;
        const pg_rows *rows = begin_with_head(call.link, id);
        pg_stream commands = pg_ask_commands_of(call.link, slice_of(id));
        if ((result = end_with_head(call.link, rows, r, id, &head)) == STORE_OK &&
            (result = pg_take_commands(&commands, &head, pg_unread_commands(&head), r, inbox)) == STORE_OK)
            *count = (size_t)(head.inbox_written - head.inbox_read);
    }
    return pg_call_result(&call, result, &r->problem);
}

store_result pg_read_kept(store *s, store_reader *r, const char *id, store_blob **blobs, size_t *count)
{
    store_result result = STORE_FAILED;
    pg_call call = pg_call_begin((pg_store *)s, CALL_READ);
    while (pg_attempt(&call)) {
        pg_head head;
        const pg_rows *rows = begin_with_head(call.link, id);
        const pg_rows *kept = pg_ask_kept_blobs(call.link, slice_of(id));
        if ((result = end_with_head(call.link, rows, r, id, &head)) == STORE_OK)
            result = pg_take_kept_blobs(kept, head.id, r, blobs, count);
    }
    return pg_call_result(&call, result, &r->problem);
}

store_result pg_read_blobs(store *s, store_reader *r, const digest *head, store_blob **blobs, size_t *count)
{
    store_result result = STORE_OK;
    pg_call call = pg_call_begin((pg_store *)s, CALL_READ);
    while (!digest_is_zero(head) && pg_attempt(&call)) {
        const pg_rows *chain = pg_ask_blobs(call.link, head);
        if (pg_sync(call.link))
            result = pg_take_blobs(chain, r, blobs, count);
    }
    char name[21];
    digest_text(head, name, sizeof name - 1);
    return pg_call_result(&call, result == STORE_NOT_FOUND ? not_found(r, "blob", name) : result,
                          &r->problem);
}

store_result pg_get_row(store *s, store_reader *r, const char *key, store_row *row)
{
    store_result result = STORE_FAILED;
    pg_call call = pg_call_begin((pg_store *)s, CALL_READ);
    while (pg_attempt(&call)) {
        const pg_rows *rows = PG_SEND(call.link, GET_ROW, pg_bytes(slice_of(key)));
        if (!pg_sync(call.link))
            continue;
        pg_row found = rows->count > 0 ? pg_row_of(rows, 0) : (pg_row){slice_of(key)};
        result = pg_row_describe(&found, r, row);
        if (result == STORE_OK && found.version == 0)
            result = not_found(r, "row", key);
    }
    return pg_call_result(&call, result, &r->problem);
}

store_result pg_get_seal(store *s, store_reader *r, const char **text)
{
    pg_call call = pg_call_begin((pg_store *)s, CALL_READ);
    while (pg_attempt(&call)) {
        const pg_rows *rows = pg_send(call.link, "SELECT seal FROM pawl_store", NULL, 0);
        if (pg_sync(call.link))
            *text = pg_copy(r->arena, pg_get_bytes(rows, 0, 0)).data;
    }
    return pg_call_result(&call, pg_copied(r), &r->problem);
}
