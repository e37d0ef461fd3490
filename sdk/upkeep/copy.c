#include "sdk/upkeep/copy.h"

#include "journal/base/map.h"

#include <string.h>

enum {
    PAGE_RUNS = 256,
    PAGE_RECORDS = 128,
    PAGE_ROWS = 128,
    BATCH_OPS = 256,
    BATCH_BYTES = 4 * 1024 * 1024,
    MOST_KNOWN_BLOBS = 65536
};

typedef struct {
    store_copy *copy;
    problem *problem;
    arena batch; /* the operations, and all that was read for them */
    store_op *ops[BATCH_OPS];
    size_t op_count, bytes;
    map known; /* some of the blobs that the target has, so that a conversation goes once and not each turn */
    arena known_ids;
} copier;

static bool has_read(copier *c, store_result result, const store_reader *r)
{
    return result == STORE_OK || problem_set(c->problem, "%s", r->problem.message);
}

static bool flush(copier *c)
{
    store_write(c->copy->to, c->ops, c->op_count, 0);
    bool written = true;
    for (size_t i = 0; i < c->op_count && written; i++)
        if (c->ops[i]->result != STORE_OK)
            written = problem_set(c->problem, "%s",
                                  c->ops[i]->why ? c->ops[i]->why : "another process is changing the copy");
    arena_free(&c->batch);
    c->op_count = c->bytes = 0;
    if (c->copy->progress)
        c->copy->progress(&c->copy->counts, c->copy->data);
    return written;
}

static bool add(copier *c, store_restore part)
{
    store_op *op = ARENA_NEW(&c->batch, store_op);
    if (!op)
        return problem_set(c->problem, "out of memory");
    *op = (store_op){OP_RESTORE, .restore = part, &c->batch};
    c->ops[c->op_count++] = op;
    for (size_t i = 0; i < part.record_count; i++)
        c->bytes += sizeof *part.records + part.records[i].body.len;
    return (c->op_count < BATCH_OPS && c->bytes < BATCH_BYTES) || flush(c);
}

static void forget_blobs(copier *c)
{
    map_free(&c->known);
    arena_free(&c->known_ids);
}

/* A blob that the target has is left out if the next one keeps it, and else goes without its body. */
static size_t thin_out(copier *c, store_blob *blobs, size_t count)
{
    size_t kept = 0;
    if (c->known.count > MOST_KNOWN_BLOBS)
        forget_blobs(c);
    for (size_t i = 0; i < count; i++) {
        slice id = digest_slice(&blobs[i].id);
        c->bytes += sizeof *blobs + blobs[i].body.len;
        if (!map_get(&c->known, id)) {
            const char *key = arena_copy(&c->known_ids, id.data, id.len);
            if (key)
                map_put(&c->known, (slice){key, id.len}, c); /* without memory, it goes again */
            blobs[kept++] = blobs[i];
        } else if (i + 1 == count || !slice_equal(digest_slice(&blobs[i + 1].parent), id)) {
            blobs[kept++] = (store_blob){blobs[i].id};
        }
    }
    return kept;
}

static bool copy_part(copier *c, const run_info *run, uint64_t *position, bool is_first)
{
    store *from = c->copy->from;
    store_reader r = {&c->batch};
    store_restore part = {run, *position};
    store_record *records = NULL;
    store_blob *blobs = NULL;
    size_t blob_count = 0;
    if (!has_read(c, store_read(from, &r, run->id, *position + 1, PAGE_RECORDS, &records, &part.record_count),
                  &r))
        return false;
    part.records = records;
    *position += part.record_count;
    if (part.record_count == 0 && *position < run->position)
        return problem_set(c->problem, "some records of run %s are missing", run->id);
    if (is_first && !has_read(c, store_read_kept(from, &r, run->id, &blobs, &blob_count), &r))
        return false;
    part.blobs = blobs;
    part.blob_count = thin_out(c, blobs, blob_count);
    if (*position == run->position &&
        !has_read(c, store_read_inbox(from, &r, run->id, &part.inbox, &part.inbox_count), &r))
        return false;
    return add(c, part);
}

static bool copy_run(copier *c, store_reader *r, const run_info *run)
{
    if (run->damage)
        return problem_set(c->problem, "%s", run->damage);
    run_info there = {0};
    store_result found = c->copy->resumes ? store_get_run(c->copy->to, r, run->id, &there) : STORE_NOT_FOUND;
    if (found != STORE_NOT_FOUND && !has_read(c, found, r))
        return false;
    uint64_t position = there.position;
    for (bool is_first = found == STORE_NOT_FOUND; is_first || position < run->position; is_first = false)
        if (!copy_part(c, run, &position, is_first))
            return false;
    c->copy->counts.runs++;
    c->copy->counts.records += run->position;
    return true;
}

static bool list_page(copier *c, store *s, store_reader *r, uint64_t after, run_info **runs, size_t *count)
{
    return has_read(c, store_list_runs(s, r, &(run_filter){.after = after, .limit = PAGE_RUNS}, runs, count),
                    r);
}

static bool check_page(copier *c, store_reader *r, uint64_t after, const run_info *runs, size_t count)
{
    run_info *copies = NULL;
    size_t copy_count = 0;
    if (!list_page(c, c->copy->to, r, after, &copies, &copy_count))
        return false;
    for (size_t i = 0; i < count; i++)
        if (i >= copy_count || strcmp(runs[i].id, copies[i].id) != 0 || runs[i].status != copies[i].status ||
            !slice_equal(digest_slice(&runs[i].chain), digest_slice(&copies[i].chain)))
            return problem_set(c->problem, "the copy of run %s differs from the original", runs[i].id);
    return true;
}

static bool copy_runs(copier *c)
{
    bool going = true;
    size_t count = PAGE_RUNS;
    for (uint64_t after = 0; going && count == PAGE_RUNS;) {
        arena page = {0};
        store_reader r = {&page};
        run_info *runs = NULL;
        going = list_page(c, c->copy->from, &r, after, &runs, &count);
        for (size_t i = 0; i < count && going; i++)
            going = copy_run(c, &r, &runs[i]);
        going = going && flush(c) && check_page(c, &r, after, runs, count);
        after = count > 0 ? runs[count - 1].number : after;
        arena_free(&page);
    }
    return going;
}

static bool copy_row(copier *c, const row_change *row)
{
    store_reader r = {&c->batch};
    store_blob *blobs = NULL;
    size_t count = 0;
    if (!digest_is_zero(&row->row.pin) && !map_get(&c->known, digest_slice(&row->row.pin)) &&
        !has_read(c, store_read_blobs(c->copy->from, &r, &row->row.pin, &blobs, &count), &r))
        return false;
    c->copy->counts.rows++;
    return add(c, (store_restore){.blobs = blobs, thin_out(c, blobs, count), row, 1});
}

static bool copy_rows(copier *c)
{
    bool going = true;
    size_t count = PAGE_ROWS;
    buf after = {0};
    while (going && count == PAGE_ROWS) {
        arena page = {0};
        store_reader r = {&page};
        row_change *rows = NULL;
        going = has_read(c, store_dump_rows(c->copy->from, &r, after.data, PAGE_ROWS, &rows, &count), &r);
        for (size_t i = 0; i < count && going; i++)
            going = copy_row(c, &rows[i]);
        buf_truncate(&after, 0);
        going = going && flush(c) &&
                (count == 0 || buf_add_str(&after, rows[count - 1].row.key) ||
                 problem_set(c->problem, "out of memory"));
        arena_free(&page);
    }
    buf_free(&after);
    return going;
}

static void note_damage(const store_place *place, const char *why, void *data)
{
    problem_set(data, "the copy of %s %s is damaged: %s", place->kind, place->name, why);
}

static bool check_copy(const store_copy *copy, problem *p)
{
    problem damage = {""};
    store_check check = {note_damage, &damage};
    if (store_verify(copy->to, &check, p) != STORE_OK)
        return false;
    if (*damage.message)
        return problem_set(p, "%s", damage.message);
    return (check.runs == copy->counts.runs && check.records == copy->counts.records &&
            check.rows == copy->counts.rows) ||
           problem_set(p, "the copy does not hold just what the original does");
}

bool copy_store(store_copy *copy, problem *p)
{
    copier c = {copy, p};
    copy->counts = (copy_counts){0};
    bool copied = copy_runs(&c) && copy_rows(&c);
    arena_free(&c.batch);
    forget_blobs(&c);
    return copied && check_copy(copy, p);
}
