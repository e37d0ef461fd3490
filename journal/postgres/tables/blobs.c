#include "journal/postgres/tables/blobs.h"

#include "journal/base/map.h"

enum { ID, PARENT, BODY };

/* UNION ends the walk even where damage has made a circle. A blob that is missing has a row of NULLs. */
#define WITH_ANCESTORS(asked) \
    "WITH RECURSIVE asked(id) AS (" asked "), chain(id) AS (TABLE asked UNION SELECT b.parent FROM chain c," \
    " LATERAL (SELECT parent FROM blobs WHERE id = c.id OFFSET 0) b WHERE b.parent <> '')" \
    " SELECT c.id, parent, body FROM chain c" \
    " LEFT JOIN LATERAL (SELECT parent, body FROM blobs WHERE id = c.id OFFSET 0) b ON true"

static const char ASK[] = WITH_ANCESTORS("SELECT $1");
static const char ASK_KEPT[] =
    WITH_ANCESTORS("SELECT blob FROM keeps WHERE run = (SELECT number FROM runs WHERE id = $1)");

const pg_rows *pg_ask_blobs(pg_link *link, const digest *head)
{
    return PG_SEND(link, ASK, pg_bytes(digest_slice(head)));
}

const pg_rows *pg_ask_kept_blobs(pg_link *link, slice run_id)
{
    return PG_SEND(link, ASK_KEPT, pg_bytes(run_id));
}

bool pg_blob_of(const pg_rows *rows, int row, store_blob *blob)
{
    slice parent = pg_get_bytes(rows, row, PARENT);
    *blob = (store_blob){.parent = pg_digest_of(parent), .body = pg_get_bytes(rows, row, BODY)};
    blob->id = store_blob_id(&blob->parent, blob->body);
    return slice_equal(digest_slice(&blob->id), pg_get_bytes(rows, row, ID)) &&
           slice_equal(pg_digest_bytes(&blob->parent), parent);
}

/* Moves the blob, and those of its ancestors that are still waiting, to the end of `ordered`. */
static size_t place(map *waiting, const digest *id, store_blob *ordered, size_t count)
{
    size_t first = count;
    for (const store_blob *blob = NULL; (blob = map_remove(waiting, digest_slice(id))); id = &blob->parent)
        ordered[count++] = *blob;
    for (size_t low = first, high = count; low + 1 < high; low++, high--) {
        store_blob newer = ordered[low];
        ordered[low] = ordered[high - 1];
        ordered[high - 1] = newer;
    }
    return count;
}

static store_result copy_all(const pg_rows *rows, store_reader *r, store_blob *found)
{
    for (int i = 0; i < rows->count; i++) {
        bool is_missing = !pg_get_bytes(rows, i, BODY).data;
        if (is_missing && rows->count == 1)
            return STORE_NOT_FOUND;
        if (is_missing || !pg_blob_of(rows, i, &found[i])) {
            char name[21];
            digest id = pg_digest_of(pg_get_bytes(rows, i, ID));
            digest_text(&id, name, sizeof name - 1);
            return pg_damaged(&r->problem, "blob", slice_of(name),
                              is_missing ? "it is missing" : "its bytes do not match its hash");
        }
        found[i].body = pg_copy(r->arena, found[i].body);
    }
    return pg_copied(r);
}

store_result pg_take_blobs(const pg_rows *rows, store_reader *r, store_blob **blobs, size_t *count)
{
    size_t total = (size_t)rows->count;
    store_blob *found = arena_array(r->arena, 2 * total, sizeof *found);
    store_result result = found ? copy_all(rows, r, found) : pg_copied(r);
    map waiting = {0};
    for (size_t i = 0; found && i < total && result == STORE_OK; i++) {
        r->arena->failed |= !map_put(&waiting, digest_slice(&found[i].id), &found[i]);
        result = pg_copied(r);
    }
    for (size_t i = 0; found && i < total && result == STORE_OK; i++) {
        *blobs = found + total;
        *count = place(&waiting, &found[i].id, *blobs, *count);
    }
    map_free(&waiting);
    return result;
}

store_result pg_take_kept_blobs(const pg_rows *rows, slice run_id, store_reader *r, store_blob **blobs,
                                size_t *count)
{
    store_result result = pg_take_blobs(rows, r, blobs, count);
    if (result == STORE_DAMAGED)
        problem_wrap(&r->problem, "run %.*s", (int)run_id.len, run_id.data);
    return result == STORE_NOT_FOUND ? pg_damaged(&r->problem, "run", run_id, "a blob is missing") : result;
}
