/* The beginning of a stage: it locks and reads all that its operations name. */
#include "journal/postgres/write/batch.h"

static const char LOCK_HEADS[] =
    "SELECT " HEAD_COLUMNS " FROM runs WHERE id = ANY($1) ORDER BY id FOR UPDATE";
static const char LOCK_FAMILIES[] =
    "SELECT h.* FROM (SELECT id AS member FROM runs WHERE root = ANY($1) AND parent <> '' ORDER BY id) m,"
    " LATERAL (SELECT " HEAD_COLUMNS " FROM runs WHERE id = member FOR UPDATE) h";
/* A key that is missing gets a stand-in, so that nobody else can create it meanwhile. */
static const char LOCK_ROWS[] = "INSERT INTO shared_rows (key) SELECT unnest($1) ORDER BY 1"
                                " ON CONFLICT (key) DO UPDATE SET value = NULL WHERE false";
static const char READ_ROWS[] = "SELECT " ROW_COLUMNS " FROM shared_rows WHERE key = ANY($1)";
static const char LOCK_BLOBS[] = "SELECT id, (SELECT true FROM keeps WHERE blob = id LIMIT 1) FROM blobs"
                                 " WHERE id = ANY($1) ORDER BY id FOR KEY SHARE";
static const char DRAW_NUMBERS[] = "SELECT nextval('run_numbers') FROM generate_series(1, $1)";
static const char LIVING[] = "SELECT number FROM owners WHERE expires >= now()";

typedef struct {
    pg_batch *batch;
    pg_list ids, keys, blobs, families;
    pg_list others; /* runs that commands and rows refer to */
    uint64_t starts;
    const store_claim *claim;
    bool needs_owners;
} wishes;

/* Returns the new item, or NULL if it is wanted already. */
static void *want(wishes *w, map *items, pg_list *list, slice key, size_t size)
{
    pg_batch *b = w->batch;
    void *item = map_get(items, key) ? NULL : pg_need(b->link, arena_array(&b->stage.arena, 1, size));
    if (!item)
        return NULL;
    pg_add_bytes(list, key);
    return pg_need(b->link, map_put(items, key, item) ? item : NULL);
}

static void want_head(wishes *w, const char *id, bool is_other)
{
    pg_head *head = id ? want(w, &w->batch->stage.heads, &w->ids, slice_of(id), sizeof *head) : NULL;
    if (head)
        head->id = slice_of(id);
    if (head && is_other)
        pg_add_bytes(&w->others, head->id);
}

static void want_blob(void *data, const digest *id)
{
    wishes *w = data;
    pg_blob *blob = want(w, &w->batch->stage.blobs, &w->blobs, digest_slice(id), sizeof *blob);
    if (blob)
        blob->id = *id;
}

typedef struct {
    void (*visit)(void *data, const digest *id);
    void *data;
    bool only_needed; /* leaves out those that come with their bodies */
} blob_walk;

static void walk_id(const blob_walk *walk, const digest *id)
{
    if (!digest_is_zero(id))
        walk->visit(walk->data, id);
}

static void walk_list(const blob_walk *walk, const store_blob *blobs, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (blobs[i].body.data)
            walk_id(walk, &blobs[i].parent);
        if (!blobs[i].body.data || !walk->only_needed)
            walk_id(walk, &blobs[i].id);
    }
}

static void walk_blobs(const blob_walk *walk, const store_op *op)
{
    store_submission rest = pg_submission_of(op);
    if (op->type == OP_COMMIT)
        walk_list(walk, op->commit.blobs, op->commit.blob_count);
    if (op->type == OP_RESTORE)
        walk_list(walk, op->restore.blobs, op->restore.blob_count);
    for (size_t i = 0; i < rest.command_count; i++)
        if (rest.commands[i].type == COMMAND_START)
            walk_list(walk, rest.commands[i].blobs, rest.commands[i].blob_count);
    for (size_t i = 0; i < rest.change_count; i++)
        walk_id(walk, &rest.changes[i].row.pin);
}

typedef struct {
    const map *blobs;
    bool found;
} loose_search;

static void note_if_loose(void *data, const digest *id)
{
    loose_search *search = data;
    const pg_blob *blob = map_get(search->blobs, digest_slice(id));
    search->found |= blob->exists && !blob->is_kept;
}

bool pg_needs_fresh_blobs(pg_batch *b, const store_op *op)
{
    loose_search search = {&b->stage.blobs};
    if (b->stage.queues[TO_RELEASE].len > 0)
        walk_blobs(&(blob_walk){note_if_loose, &search, true}, op);
    return search.found;
}

static const char *subject_of(const store_op *op)
{
    switch (op->type) {
    case OP_CLAIM:
        return op->claim.run;
    case OP_COMMIT:
        return op->commit.run;
    case OP_PURGE:
        return op->purge;
    case OP_PURGE_FAMILY:
        return op->family.root;
    case OP_DISCARD:
        return op->discard.run;
    case OP_RESTORE:
        return op->restore.run ? op->restore.run->id : NULL;
    default:
        return NULL;
    }
}

static void want_for(wishes *w, const store_op *op)
{
    store_submission rest = pg_submission_of(op);
    want_head(w, subject_of(op), false);
    for (size_t i = 0; i < rest.command_count; i++) {
        bool starts = rest.commands[i].type == COMMAND_START;
        w->starts += starts;
        want_head(w, rest.commands[i].run, !starts);
        want_head(w, starts ? rest.commands[i].parent : NULL, true);
    }
    for (size_t i = 0; i < rest.change_count; i++) {
        want(w, &w->batch->stage.rows, &w->keys, slice_of(rest.changes[i].row.key), sizeof(pg_row));
        want_head(w, rest.changes[i].purge_with, true);
    }
    walk_blobs(&(blob_walk){want_blob, w}, op);
    if (op->type == OP_PURGE_FAMILY)
        pg_add_bytes(&w->families, slice_of(op->family.root));
    if (op->type == OP_CLAIM && !op->claim.run)
        w->claim = &op->claim;
    w->needs_owners |= op->type == OP_CLAIM || op->type == OP_DISCARD;
}

void pg_adopt_heads(pg_batch *b, const pg_rows *rows)
{
    for (int i = 0; rows && i < rows->count; i++) {
        pg_head found = pg_head_of(rows, i);
        pg_head *head = map_get(&b->stage.heads, found.id);
        if (!head && (head = pg_need(b->link, ARENA_NEW(&b->stage.arena, pg_head))))
            pg_need(b->link, map_put(&b->stage.heads, found.id, head) ? head : NULL);
        if (head)
            *head = found;
    }
}

static void adopt_rows(pg_batch *b, const pg_rows *rows)
{
    if (rows && (size_t)rows->count != b->stage.rows.count)
        pg_fail(b->link, FAULT_DAMAGE, "the index of rows is damaged; run REINDEX");
    for (int i = 0; rows && i < rows->count; i++) {
        pg_row found = pg_row_of(rows, i);
        pg_row *row = map_get(&b->stage.rows, found.key);
        found.is_damaged &= !found.is_stand_in;
        if (row)
            *row = found;
        else
            pg_fail(b->link, FAULT_DAMAGE, "the index of rows is damaged; run REINDEX");
    }
}

static void adopt_blobs(pg_batch *b, const pg_rows *rows)
{
    for (int i = 0; rows && i < rows->count; i++) {
        pg_blob *blob = map_get(&b->stage.blobs, pg_get_bytes(rows, i, 0));
        if (blob)
            *blob = (pg_blob){blob->id, true, true, pg_get_int(rows, i, 1) != 0};
    }
}

static const pg_rows *ask(pg_link *link, const char *sql, pg_list *list)
{
    return list->count ? PG_SEND(link, sql, pg_strings(list)) : NULL;
}

/* A statement that waits for a lock misses the runs that the holder created, so those are asked for again. */
bool pg_load(pg_batch *b, store_op *const *ops, size_t count)
{
    pg_link *link = b->link;
    wishes w = {b};
    for (size_t i = 0; i < count; i++)
        if (!pg_is_left_out(ops[i]))
            want_for(&w, ops[i]);
    const pg_rows *heads[4 + PG_DUE_QUERIES] = {0};
    heads[0] = ask(link, LOCK_HEADS, &w.ids);
    heads[1] = ask(link, LOCK_FAMILIES, &w.families);
    heads[2] = ask(link, LOCK_FAMILIES, &w.families);
    ask(link, LOCK_ROWS, &w.keys);
    const pg_rows *rows = ask(link, READ_ROWS, &w.keys);
    const pg_rows *blobs = ask(link, LOCK_BLOBS, &w.blobs);
    heads[3] = ask(link, LOCK_HEADS, &w.others);
    if (w.starts > 0)
        b->stage.numbers = PG_SEND(link, DRAW_NUMBERS, pg_int(w.starts));
    if (w.claim)
        pg_ask_due(b, w.claim, heads + 4);
    if (w.needs_owners) /* last, so that it has the owner of every head above */
        b->stage.living = pg_send(link, LIVING, NULL, 0);
    pg_list *lists[] = {&w.ids, &w.keys, &w.blobs, &w.families, &w.others};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        buf_free(&lists[i]->bytes);
    if (!pg_sync(link))
        return false;
    for (size_t i = 0; i < COUNT_OF(heads); i++)
        pg_adopt_heads(b, heads[i]);
    adopt_rows(b, rows);
    adopt_blobs(b, blobs);
    return !link->fault;
}
