#include "journal/runs/write/weigh.h"

#include "journal/runs/write/operations.h"

/* Besides its bytes, each command, change or blob counts for its keys. */
enum { FEW_OPERATIONS = 8, PART_BYTES = 256, HEAVY_BYTES = 1024 * 1024 };

static size_t weigh_records(const store_record *records, size_t count, const store_blob *blobs,
                            size_t blob_count)
{
    size_t bytes = PART_BYTES;
    for (size_t i = 0; i < count; i++)
        bytes += records[i].body.len;
    for (size_t i = 0; i < blob_count; i++)
        bytes += PART_BYTES + blobs[i].body.len;
    return bytes;
}

static size_t weigh_submission(store_submission s)
{
    size_t bytes = 0;
    for (size_t i = 0; i < s.command_count; i++) {
        const store_command *c = &s.commands[i];
        bytes += c->type == COMMAND_START
                     ? weigh_records(c->records, c->record_count, c->blobs, c->blob_count)
                     : PART_BYTES + c->body.len;
    }
    for (size_t i = 0; i < s.change_count; i++)
        bytes += PART_BYTES + s.changes[i].row.body.len;
    return bytes;
}

static size_t weigh_commit(const store_commit *c)
{
    return c->detail.len + weigh_records(c->records, c->record_count, c->blobs, c->blob_count) +
           weigh_submission((store_submission){c->commands, c->command_count, c->changes, c->change_count});
}

/* As when a session is forgotten. In a quiet store a layer would keep the bytes, and hand them on to backups.
 */
static bool erases_rows(const store_submission *s)
{
    return s->change_count > 0 && only_deletes(s);
}

kv_load load_of(store_op *const *ops, size_t count)
{
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++) {
        if (ops[i]->result == STORE_FAILED)
            continue;
        if (ops[i]->type == OP_COMMIT)
            bytes += weigh_commit(&ops[i]->commit);
        else if (ops[i]->type == OP_SUBMIT && (count > FEW_OPERATIONS || !erases_rows(&ops[i]->submit)))
            bytes += weigh_submission(ops[i]->submit);
        else if (ops[i]->type != OP_CLAIM)
            return KV_HEAVY;
    }
    return bytes > HEAVY_BYTES ? KV_HEAVY : count > FEW_OPERATIONS ? KV_CROWDED : KV_LIGHT;
}
