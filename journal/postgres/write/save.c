/* The end of a stage: it queues the statements that write what has changed. */
#include "journal/postgres/write/batch.h"

static const char INSERT_BLOBS[] = "INSERT INTO blobs SELECT unnest($1), unnest($2), unnest($3) ORDER BY 1";
/* A damaged copy is replaced, or no run that needs the same blob could ever start. */
static const char MEND_BLOBS[] =
    "UPDATE blobs b SET parent = u.parent, body = u.body FROM (SELECT unnest($1), unnest($2), unnest($3))"
    " AS u(id, parent, body), LATERAL (SELECT ctid AS place FROM blobs WHERE id = u.id"
    " AND (parent <> u.parent OR body <> u.body) OFFSET 0) wrong WHERE b.ctid = place";
static const char KEEP[] = "INSERT INTO keeps SELECT unnest($1), unnest($2) ON CONFLICT DO NOTHING";

#define QUEUED(b, queue, type) \
    BUF_ITEMS(&(b)->stage.queues[queue], type), BUF_COUNT(&(b)->stage.queues[queue], type)

/* The queues keep their length, which marks refer to. */
static void save_spans(pg_batch *b, pg_queue queue, size_t *saved,
                       void (*write)(pg_link *link, const pg_span *spans, size_t count))
{
    size_t count = BUF_COUNT(&b->stage.queues[queue], pg_span);
    if (count > *saved)
        write(b->link, BUF_ITEMS(&b->stage.queues[queue], pg_span) + *saved, count - *saved);
    *saved = count;
}

void pg_save_log(pg_batch *b)
{
    save_spans(b, TO_APPEND, &b->stage.appended, pg_write_records);
    save_spans(b, TO_POST, &b->stage.posted, pg_write_commands);
}

static void save_heads(pg_batch *b, pg_table *purged)
{
    pg_table inserts = pg_new_heads(b->link);
    pg_table updates = pg_changed_heads(b->link);
    const pg_head *head = NULL;
    for (size_t cursor = 0; (head = map_next(&b->stage.heads, &cursor));) {
        if (!head->changed)
            continue;
        if (!head->exists) {
            pg_add_bytes(&purged->columns[0], head->id);
            pg_add_int(&purged->columns[1], head->number);
        } else if (head->is_damaged) {
            pg_head_set_aside(b->link, head);
        } else if (head->place.len > 0) {
            pg_head_update(&updates, head);
        } else {
            pg_head_insert(&inserts, head);
        }
    }
    pg_table_end(&updates);
    pg_table_end(&inserts);
}

static void save_blobs(pg_batch *b)
{
    pg_table inserts = {b->link, INSERT_BLOBS, "bbb"};
    pg_table mends = {b->link, MEND_BLOBS, "bbb"};
    const pg_blob *blob = NULL;
    for (size_t cursor = 0; (blob = map_next(&b->stage.blobs, &cursor));) {
        if (!blob->given)
            continue;
        pg_table *table = blob->is_stored ? &mends : &inserts;
        pg_add_bytes(&table->columns[0], digest_slice(&blob->id));
        pg_add_bytes(&table->columns[1], pg_digest_bytes(&blob->given->parent));
        pg_add_bytes(&table->columns[2], blob->given->body);
        pg_table_next(table);
    }
    pg_table_end(&inserts);
    pg_table_end(&mends);
}

static void save_keeps(pg_link *link, const pg_keep *keeps, size_t count)
{
    pg_table table = {link, KEEP, "ib"};
    for (size_t i = 0; i < count; i++) {
        pg_add_int(&table.columns[0], keeps[i].run);
        pg_add_bytes(&table.columns[1], digest_slice(&keeps[i].blob));
        pg_table_next(&table);
    }
    pg_table_end(&table);
}

static void release(pg_link *link, const digest *blobs, size_t count)
{
    pg_table table = {link, "SELECT release_blobs($1)", "b"};
    for (size_t i = 0; i < count; i++)
        pg_add_bytes(&table.columns[0], digest_slice(&blobs[i]));
    pg_table_end(&table);
}

/* What is new is stored before anything is let go of. */
void pg_save(pg_batch *b)
{
    pg_table purged = {b->link, "SELECT purge_runs($1, $2)", "bi"};
    if (b->link->fault)
        return;
    save_heads(b, &purged);
    pg_save_log(b);
    pg_delete_commands(b->link, QUEUED(b, TO_CONSUME, pg_span));
    save_blobs(b);
    save_keeps(b->link, QUEUED(b, TO_KEEP, pg_keep));
    pg_write_rows(b->link, &b->stage.rows);
    release(b->link, QUEUED(b, TO_RELEASE, digest));
    pg_table_end(&purged);
}
