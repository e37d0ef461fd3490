#include "sdk/upkeep/archive.h"

#include "engine/shared/status.h"
#include "engine/tree/record.h"
#include "engine/value/pack.h"

#include <endian.h>

enum { ID, WORKFLOW, NAME, PARENT, STATUS, CREATED, UPDATED, REPLAY_FROM, RECORDS, BLOBS, RUN_FIELDS };

static void add_item(buf *file, slice bytes)
{
    uint64_t len = htobe64(bytes.len);
    buf_add(file, &len, sizeof len);
    buf_add(file, bytes.data, bytes.len);
}

void archive_add_run(buf *file, arena *a, const store_command *run)
{
    const store_past *past = run->past;
    if (file->len == 0)
        buf_add_str(file, ARCHIVE_FIRST_LINE);
    const val fields[RUN_FIELDS] = {val_str(a, run->run),
                                    val_str(a, run->workflow),
                                    val_str(a, run->name),
                                    val_str(a, run->parent),
                                    val_str(a, status_name(past->status)),
                                    val_int(a, past->created_ms),
                                    val_int(a, past->updated_ms),
                                    val_int(a, (int64_t)past->replay_from),
                                    val_int(a, (int64_t)run->record_count),
                                    val_int(a, (int64_t)run->blob_count)};
    add_item(file, record_body(a, fields, RUN_FIELDS));
    add_item(file, past->detail);
    for (size_t i = 0; i < run->record_count; i++) {
        const store_record *record = &run->records[i];
        add_item(file,
                 record_body(a, (const val[]){val_int(a, record->type), val_int(a, record->time_ms)}, 2));
        add_item(file, record->body);
    }
    for (size_t i = 0; i < run->blob_count; i++) {
        add_item(file, digest_slice(&run->blobs[i].parent));
        add_item(file, run->blobs[i].body);
    }
}

void archive_seal(buf *file)
{
    slice all = buf_slice(file);
    digest seal = hash_digest(&all, 1);
    buf_add(file, &seal, sizeof seal);
}

static bool take_item(slice *rest, slice *item)
{
    uint64_t len = 0;
    if (rest->len < sizeof len)
        return false;
    memcpy(&len, rest->data, sizeof len);
    len = be64toh(len);
    if (len > rest->len - sizeof len)
        return false;
    *item = (slice){rest->data + sizeof len, (size_t)len};
    *rest = (slice){item->data + len, rest->len - sizeof len - (size_t)len};
    return true;
}

static bool take_records(slice *rest, arena *a, store_command *run)
{
    store_record *records = arena_array(a, run->record_count + 1, sizeof *records);
    run->records = records;
    for (size_t i = 0; records && i < run->record_count; i++) {
        slice front;
        if (!take_item(rest, &front) || !take_item(rest, &records[i].body))
            return false;
        records[i].type = (uint8_t)val_int_or(record_field(a, front, 0), 0);
        records[i].time_ms = val_int_or(record_field(a, front, 1), 0);
    }
    return records != NULL;
}

static bool take_blobs(slice *rest, arena *a, store_command *run)
{
    store_blob *blobs = arena_array(a, run->blob_count + 1, sizeof *blobs);
    run->blobs = blobs;
    for (size_t i = 0; blobs && i < run->blob_count; i++) {
        slice parent;
        if (!take_item(rest, &parent) || parent.len != sizeof(digest) || !take_item(rest, &blobs[i].body))
            return false;
        memcpy(&blobs[i].parent, parent.data, parent.len);
        blobs[i].id = store_blob_id(&blobs[i].parent, blobs[i].body);
    }
    return blobs != NULL;
}

static bool take_run(slice *rest, arena *a, store_command *run)
{
    val f[RUN_FIELDS] = {0};
    slice packed;
    store_past *past = ARENA_NEW(a, store_past);
    if (!past || !take_item(rest, &packed) || !take_item(rest, &past->detail))
        return false;
    val_unpack_fields(a, packed, f, RUN_FIELDS);
    past->created_ms = val_int_or(f[CREATED], 0);
    past->updated_ms = val_int_or(f[UPDATED], 0);
    past->replay_from = (uint64_t)val_int_or(f[REPLAY_FROM], 0);
    *run = (store_command){COMMAND_START,
                           val_str_or(f[ID], ""),
                           .workflow = val_str_or(f[WORKFLOW], ""),
                           .name = val_str_or(f[NAME], NULL),
                           .parent = val_str_or(f[PARENT], NULL),
                           .record_count = (size_t)val_int_or(f[RECORDS], -1),
                           .blob_count = (size_t)val_int_or(f[BLOBS], -1),
                           .past = past};
    return status_parse(val_str_or(f[STATUS], ""), &past->status) && run->record_count < rest->len &&
           run->blob_count < rest->len && take_records(rest, a, run) && take_blobs(rest, a, run);
}

bool archive_read(slice file, arena *a, buf *runs, problem *p)
{
    const size_t front = strlen(ARCHIVE_FIRST_LINE);
    if (!slice_starts_with(file, ARCHIVE_NAME))
        return problem_set(p, "is not what `export --unmasked` writes; a masked export cannot be imported");
    if (!slice_starts_with(file, ARCHIVE_FIRST_LINE))
        return problem_set(
            p, "has another format, or was changed as text; upgrade Pawl, or copy it again as binary");
    slice sealed = {file.data, file.len > front + sizeof(digest) ? file.len - sizeof(digest) : 0};
    digest seal = hash_digest(&sealed, 1);
    if (sealed.len == 0 || memcmp(&seal, file.data + sealed.len, sizeof seal) != 0)
        return problem_set(p, "is damaged or cut short; copy or export it again");
    for (slice rest = {sealed.data + front, sealed.len - front}; rest.len > 0;) {
        store_command run;
        if (!take_run(&rest, a, &run) || !buf_add(runs, &run, sizeof run))
            return problem_set(p, "%s",
                               a->failed || runs->failed ? "does not fit in memory"
                                                         : "is malformed; export it again");
    }
    return true;
}
