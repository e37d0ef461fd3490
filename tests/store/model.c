#include "tests/store/model.h"

#include <string.h>

const char *name_of(int index)
{
    static const char NAMES[][2] = {"a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l"};
    INVARIANT(index < (int)COUNT_OF(NAMES));
    return index == NONE ? NULL : NAMES[index];
}

int index_of(const char *name)
{
    return name ? name[0] - 'a' : NONE;
}

bool has_ended(const model_run *run)
{
    return run->status >= RUN_COMPLETED;
}

static int blob_index(const model *m, const digest *id)
{
    for (int i = 0; i < BLOBS; i++)
        if (memcmp(&m->blobs[i].id, id, sizeof *id) == 0)
            return i;
    return NONE;
}

static unsigned bit(int index)
{
    return index == NONE ? 0 : 1U << index;
}

unsigned live_blobs(const model *m)
{
    unsigned live = 0;
    for (int i = 0; i < RUNS; i++)
        live |= m->runs[i].blobs;
    for (int i = 0; i < ROWS; i++)
        live |= m->rows[i].version ? bit(m->rows[i].pin) : 0;
    for (int i = BLOBS - 1; i >= 0; i--)
        live |= live & bit(i) ? bit(blob_index(m, &m->blobs[i].parent)) : 0;
    return live;
}

static bool keep_blobs(const model *m, model_run *run, const store_blob *blobs, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        unsigned needed = bit(blob_index(m, blobs[i].body.data ? &blobs[i].parent : &blobs[i].id));
        if (needed & ~(live_blobs(m) | run->blobs))
            return false;
        run->blobs |= bit(blob_index(m, &blobs[i].id));
    }
    return true;
}

static void add_records(model_run *run, const store_record *records, size_t count)
{
    for (size_t i = 0; i < count; i++)
        run->chain = store_chain(&run->chain, &records[i]);
    run->position += count;
}

static void set_status(model_run *run, run_status status, int64_t wake_ms)
{
    run->status = status;
    run->wake_ms = status >= RUN_WAITING && !has_ended(run) ? wake_ms : 0;
    if (status != RUN_RUNNING)
        run->owner = NONE;
}

static store_result start(model *m, const store_command *command)
{
    int index = index_of(command->run);
    int parent = index_of(command->parent);
    model_run run = {true, false, index_of(command->workflow), parent, index, NONE, .replay_from = 1};
    if (m->runs[index].exists)
        return STORE_EXISTS;
    if ((parent != NONE && !m->runs[parent].exists) ||
        !keep_blobs(m, &run, command->blobs, command->blob_count))
        return STORE_NOT_FOUND;
    if (parent != NONE)
        run.root = m->runs[parent].root;
    run.order = ++m->starts;
    run.chain = hash_digest(&(slice){command->run, 1}, 1);
    add_records(&run, command->records, command->record_count);
    m->runs[index] = run;
    return STORE_OK;
}

static store_result deliver(model *m, const store_command *command)
{
    model_run *run = &m->runs[index_of(command->run)];
    if (command->type == COMMAND_START)
        return start(m, command);
    if (!run->exists)
        return STORE_NOT_FOUND;
    if (has_ended(run))
        return STORE_ENDED;
    if (run->cancelled && (command->type == COMMAND_CANCEL || command->unless_cancelled))
        return STORE_CANCELLED;
    INVARIANT(run->unread_count < MOST_MAIL);
    run->unread[run->unread_count++] = command->body;
    run->cancelled |= command->type == COMMAND_CANCEL;
    if (run->status != RUN_RUNNING && run->status != RUN_QUARANTINED)
        set_status(run, RUN_QUEUED, 0);
    return STORE_OK;
}

static store_result change_row(model *m, const row_change *change, unsigned pinnable)
{
    model_row *row = &m->rows[index_of(change->row.key)];
    if (change->guard != ROW_ALWAYS && row->version != change->row.version)
        return change->guard == ROW_REQUIRE_VERSION ? STORE_CONFLICT : STORE_OK;
    if (change->action == ROW_PUT || (change->action == ROW_CREATE && !row->version)) {
        int pin = blob_index(m, &change->row.pin);
        int run = index_of(change->purge_with);
        if (bit(pin) & ~pinnable)
            return STORE_NOT_FOUND;
        int purge_with = row->version ? row->purge_with : run != NONE && m->runs[run].exists ? run : NONE;
        *row = (model_row){row->version + 1, change->row.count, change->row.body, pin, purge_with};
    } else if (change->action == ROW_DELETE) {
        *row = (model_row){0};
    } else if (change->action == ROW_ADD && row->version) {
        row->version++;
        row->count += change->row.count;
    } else if (change->action == ROW_TAKE) {
        if (!row->version || row->count <= 0 || row->count < change->row.count)
            return STORE_CONFLICT;
        row->version++;
        row->count -= change->row.count;
    }
    return STORE_OK;
}

/* Makes the changes in `next`, and if they all hold, makes that the model. */
static store_result finish(model *m, model *next, const row_change *changes, size_t count)
{
    unsigned pinnable = live_blobs(next);
    for (size_t i = 0; i < count; i++) {
        store_result result = change_row(next, &changes[i], pinnable);
        if (result != STORE_OK)
            return result;
    }
    *m = *next;
    return STORE_OK;
}

store_result model_submit(model *m, const store_submission *submission)
{
    model next = *m;
    for (size_t i = 0; i < submission->command_count; i++) {
        store_result result = deliver(&next, &submission->commands[i]);
        if (result != STORE_OK)
            return result;
    }
    return finish(m, &next, submission->changes, submission->change_count);
}

store_result model_commit(model *m, int owner, const store_commit *commit)
{
    model next = *m;
    model_run *run = &next.runs[index_of(commit->run)];
    if (!run->exists)
        return STORE_NOT_FOUND;
    if (run->owner != owner || run->epoch != commit->epoch || run->position != commit->position)
        return STORE_FENCED;
    if (commit->inbox_read < run->inbox_read || commit->inbox_read > run->inbox_read + run->unread_count)
        return STORE_FAILED;
    size_t consumed = (size_t)(commit->inbox_read - run->inbox_read);
    run->inbox_read += consumed;
    run->unread_count -= consumed;
    memmove(run->unread, run->unread + consumed, run->unread_count * sizeof(slice));
    if (commit->require_empty_inbox && run->unread_count > 0)
        return STORE_CONFLICT;
    if (!keep_blobs(&next, run, commit->blobs, commit->blob_count))
        return STORE_NOT_FOUND;
    add_records(run, commit->records, commit->record_count);
    run->crashes = commit->progress ? 0 : run->crashes;
    run->replay_from = commit->replay_from ? commit->replay_from : run->replay_from;
    run->detail = commit->detail.data ? commit->detail : run->detail;
    bool parks = commit->status >= RUN_WAITING && commit->status <= RUN_DIVERGED;
    set_status(run, parks && run->unread_count > 0 ? RUN_QUEUED : commit->status, commit->wake_ms);
    for (size_t i = 0; i < commit->command_count; i++)
        deliver(&next, &commit->commands[i]);
    return finish(m, &next, commit->changes, commit->change_count);
}

store_result model_purge(model *m, int run)
{
    if (!m->runs[run].exists)
        return STORE_NOT_FOUND;
    if (!has_ended(&m->runs[run]))
        return STORE_CONFLICT;
    m->runs[run] = (model_run){0};
    for (int i = 0; i < ROWS; i++)
        if (m->rows[i].purge_with == run)
            m->rows[i] = (model_row){0};
    return STORE_OK;
}

static bool is_among(int index, const char *const *names, size_t count)
{
    for (size_t i = 0; names && i < count; i++)
        if (strcmp(names[i], name_of(index)) == 0)
            return true;
    return !names;
}

bool model_matches(const model *m, int run, const store_claim *claim)
{
    return m->runs[run].exists && (!claim->run || index_of(claim->run) == run) &&
           is_among(m->runs[run].workflow, claim->workflows, claim->workflow_count) &&
           is_among(m->runs[run].root, claim->roots, claim->root_count);
}

bool model_is_due(const model *m, int run, const store_claim *claim, int64_t now_ms)
{
    const model_run *r = &m->runs[run];
    return model_matches(m, run, claim) &&
           (r->status == RUN_QUEUED || (r->status == RUN_RUNNING && r->owner == NONE) ||
            (r->wake_ms > 0 && r->wake_ms <= now_ms) || (claim->also_statuses & RUN_BIT(r->status)));
}

void model_take(model *m, int run, int owner)
{
    model_run *r = &m->runs[run];
    r->crashes += r->status == RUN_RUNNING;
    r->epoch++;
    r->owner = owner;
    set_status(r, RUN_RUNNING, 0);
}
