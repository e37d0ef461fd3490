#include "engine/tree/tree.h"

#include "engine/value/pack.h"

#include <stdlib.h>
#include <string.h>

enum { RECORD_OVERHEAD = 32, LEAST_WASTE = 32 * 1024, SCRATCH_BYTES = 64 * 1024 };

static size_t weight(const store_record *record)
{
    return record->body.len + RECORD_OVERHEAD;
}

static size_t entry_bytes(const store_record *record, slice tag)
{
    return sizeof(entry) + record->body.len + tag.len + 1;
}

static entry *entry_fill(tree *t, entry *e, const store_record *record, slice tag)
{
    char *bytes = (char *)(e + 1);
    *e = (entry){
        .record = {(uint8_t)(record->type & (RECORD_COPY - 1)), record->time_ms, {bytes, record->body.len}},
        .tag = bytes + record->body.len};
    if (record->body.len > 0)
        memcpy(bytes, record->body.data, record->body.len);
    memcpy(bytes + record->body.len, tag.data, tag.len);
    bytes[record->body.len + tag.len] = '\0';
    t->kept_bytes += weight(record);
    return e;
}

static entry *entry_new(tree *t, const store_record *record, slice tag)
{
    entry *e = malloc(entry_bytes(record, tag));
    return e ? entry_fill(t, e, record, tag) : NULL;
}

static void entry_free(tree *t, entry *e)
{
    if (!e)
        return;
    list_remove(&e->link);
    t->kept_bytes -= weight(&e->record);
    free(e);
}

static slice id_key(const uint64_t *id)
{
    return (slice){(const char *)id, sizeof *id};
}

static void node_free(tree *t, node *n);

static void node_empty(tree *t, node *n)
{
    LIST_EACH(&n->children, node, link, child)
        node_free(t, child);
    LIST_EACH(&n->dropped, node, link, child)
        node_free(t, child);
    LIST_EACH(&n->notes, entry, link, note)
        entry_free(t, note);
    node_free(t, n->undo);
    n->undo = NULL;
}

static void node_free(tree *t, node *n)
{
    if (!n)
        return;
    node_empty(t, n);
    if (!n->end || t->whole)
        map_remove(&t->nodes, id_key(&n->id));
    list_remove(&n->link);
    t->kept_bytes -= weight(&n->begin->record);
    entry_free(t, n->end);
    free(n);
}

void tree_free(tree *t)
{
    node_free(t, t->root);
    LIST_EACH(&t->signals, entry, link, signal)
        entry_free(t, signal);
    map_free(&t->nodes);
    map_free(&t->newest_signals);
    *t = (tree){0};
}

node *tree_find(const tree *t, uint64_t id)
{
    return map_get(&t->nodes, id_key(&id));
}

static node *find_open(const tree *t, val id)
{
    node *n = tree_find(t, (uint64_t)val_int_or(id, -1));
    return n && !n->end ? n : NULL;
}

static node *node_new(tree *t, uint64_t id, const store_record *begin)
{
    node *n = malloc(sizeof *n + entry_bytes(begin, slice_of("")));
    if (!n)
        return NULL;
    *n = (node){id, .begin = entry_fill(t, (entry *)(n + 1), begin, slice_of(""))};
    if (!map_put(&t->nodes, id_key(&n->id), n)) {
        node_free(t, n);
        return NULL;
    }
    if (id >= t->next_id)
        t->next_id = id + 1;
    return n;
}

static tree_result apply_start(tree *t, arena *scratch, const store_record *record)
{
    if (t->root)
        return TREE_MALFORMED;
    /* Whoever resumes a run unpacks its START anyway, and asks for itself. */
    if (t->whole && record_edition_is_later(record_field(scratch, record->body, START_EDITION)))
        return TREE_NEWER;
    t->root = node_new(t, 0, record);
    return t->root ? TREE_OK : TREE_NO_MEMORY;
}

static tree_result apply_begin(tree *t, const store_record *record, const val *fields)
{
    int64_t id = val_int_or(fields[BEGIN_CALL], 0);
    int64_t sequence = val_int_or(fields[BEGIN_SEQUENCE], -1);
    int64_t kind = val_int_or(fields[BEGIN_KIND], 0);
    node *parent = find_open(t, fields[BEGIN_PARENT]);
    if (kind >= CALL_KIND_COUNT)
        return TREE_NEWER;
    if (!parent || id <= 0 || tree_find(t, (uint64_t)id) || kind <= 0 || parent->undo)
        return TREE_MALFORMED;
    node *last = LIST_ITEM(parent->children.last, node, link);
    if (kind == CALL_UNDO ? sequence != 0 : sequence <= (last ? (int64_t)last->sequence : 0))
        return TREE_MALFORMED;
    node *n = node_new(t, (uint64_t)id, record);
    if (!n)
        return TREE_NO_MEMORY;
    n->sequence = (uint64_t)sequence;
    n->kind = (call_kind)kind;
    n->parent = parent;
    if (kind == CALL_UNDO)
        parent->undo = n;
    else
        list_push(&parent->children, &n->link);
    return TREE_OK;
}

static void consume_signal(tree *t, slice name)
{
    entry *newest = map_get(&t->newest_signals, name);
    if (!newest)
        return;
    entry *oldest = newest->next_alike;
    newest->next_alike = oldest->next_alike;
    if (oldest == newest)
        map_remove(&t->newest_signals, name);
    entry_free(t, oldest);
}

static tree_result apply_end(tree *t, arena *scratch, const store_record *record, const val *fields)
{
    node *n = find_open(t, fields[END_CALL]);
    int64_t flags = val_int_or(fields[END_FLAGS], 0);
    if (!n)
        return TREE_MALFORMED;
    if (flags & ~(int64_t)ENDED_KNOWN)
        return TREE_NEWER;
    n->end = entry_new(t, record, slice_of(""));
    if (!n->end)
        return TREE_NO_MEMORY;
    n->flags = (unsigned)flags;
    if (n->flags & ENDED_SIGNALLED)
        consume_signal(t, slice_of(node_name(scratch, n)));
    if (t->whole)
        return TREE_OK;
    map_remove(&t->nodes, id_key(&n->id));
    node_empty(t, n);
    node *before = LIST_ITEM(n->link.prev, node, link);
    if (CALL_TRAITS[n->kind].repeats && before && before->kind == n->kind && !(before->flags & ENDED_NEEDED))
        node_free(t, before);
    return TREE_OK;
}

static tree_result apply_note(tree *t, const store_record *record, const val *fields)
{
    node *n = find_open(t, fields[NOTE_CALL]);
    if (!n)
        return TREE_MALFORMED;
    entry *note = entry_new(t, record, val_slice(fields[NOTE_TAG]));
    if (!note)
        return TREE_NO_MEMORY;
    if (!t->whole)
        entry_free(t, node_note(n, note->tag));
    list_push(&n->notes, &note->link);
    return TREE_OK;
}

static tree_result apply_signal(tree *t, const store_record *record, const val *fields)
{
    entry *signal = entry_new(t, record, val_slice(fields[SIGNAL_NAME]));
    entry *before = signal ? map_get(&t->newest_signals, slice_of(signal->tag)) : NULL;
    if (!signal || !map_put(&t->newest_signals, slice_of(signal->tag), signal)) {
        entry_free(t, signal);
        return TREE_NO_MEMORY;
    }
    signal->next_alike = before ? before->next_alike : signal;
    if (before)
        before->next_alike = signal;
    signal->arrival = t->signals.last ? LIST_ITEM(t->signals.last, entry, link)->arrival + 1 : 1;
    list_push(&t->signals, &signal->link);
    return TREE_OK;
}

void node_drop(node *n)
{
    if (n->parent->undo == n)
        n->parent->undo = NULL;
    list_remove(&n->link);
    list_push(&n->parent->dropped, &n->link);
}

/* Its END stays among its notes, for the history. What decided how it ended no longer counts. */
void node_reopen(node *n)
{
    LIST_EACH(&n->notes, entry, link, note)
        note->dropped |= strcmp(note->tag, "cancel") == 0 || strcmp(note->tag, "given") == 0;
    if (n->end) {
        n->end->dropped = true;
        list_push(&n->notes, &n->end->link);
    }
    n->end = NULL;
    n->flags = 0;
}

bool node_counts(const node *n)
{
    while (n->parent && n->link.in != &n->parent->dropped)
        n = n->parent;
    return !n->parent;
}

void tree_drop_stale_notes(tree *t, arena *scratch)
{
    size_t cursor = 0;
    for (node *n = NULL; (n = map_next(&t->nodes, &cursor));) {
        for (list_link *link = n->end ? NULL : n->notes.first; link; link = link->next) {
            entry *note = LIST_ITEM(link, entry, link);
            val by = note->dropped ? NULL : record_field(scratch, note->record.body, NOTE_BY);
            const node *author = by ? tree_find(t, (uint64_t)val_int_or(by, -1)) : NULL;
            note->dropped |= author && (!author->end || !node_counts(author));
            note->dropped |= strncmp(note->tag, NEED_TAG, strlen(NEED_TAG)) == 0;
        }
    }
}

/* A summary always follows a rewind, so only a whole tree meets one. */
static tree_result apply_rewind(tree *t, arena *scratch, const val *fields)
{
    for (size_t reopen = 0; reopen < 2; reopen++) {
        for (size_t i = 0; i < val_len(fields[reopen]); i++) {
            node *n = tree_find(t, (uint64_t)val_int_or(val_at(fields[reopen], i), -1));
            if (!t->whole || !n || (!reopen && !n->parent))
                return TREE_MALFORMED;
            (reopen ? node_reopen : node_drop)(n);
        }
    }
    tree_drop_stale_notes(t, scratch);
    return TREE_OK;
}

static tree_result apply_summary(tree *t, const val *fields)
{
    int64_t next_id = val_int_or(fields[0], 0);
    if (next_id <= 0 || (t->root && !t->whole))
        return TREE_MALFORMED;
    t->next_id = (uint64_t)next_id;
    return TREE_OK;
}

tree_result tree_apply(tree *t, arena *scratch, const store_record *record)
{
    if (t->whole && (record->type & RECORD_COPY))
        return TREE_OK;
    int type = record->type & ~RECORD_COPY;
    val fields[BEGIN_NAME] = {0};
    size_t needed = type == RECORD_BEGIN ? BEGIN_NAME : type == RECORD_SIGNAL ? 1 : 2;
    if (type != RECORD_START && !val_unpack_fields(scratch, record->body, fields, needed))
        return scratch->failed ? TREE_NO_MEMORY : TREE_MALFORMED;
    t->applied_bytes += weight(record);
    switch (type) {
    case RECORD_START:
        return apply_start(t, scratch, record);
    case RECORD_BEGIN:
        return apply_begin(t, record, fields);
    case RECORD_END:
        return apply_end(t, scratch, record, fields);
    case RECORD_NOTE:
        return apply_note(t, record, fields);
    case RECORD_SIGNAL:
        return apply_signal(t, record, fields);
    case RECORD_SUMMARY:
        return apply_summary(t, fields);
    case RECORD_REWIND:
        return apply_rewind(t, scratch, fields);
    default:
        return type == 0 ? TREE_MALFORMED : TREE_NEWER;
    }
}

tree_result tree_load(tree *t, const store_record *records, size_t count)
{
    arena scratch = {0};
    tree_result result = TREE_OK;
    for (size_t i = 0; i < count && result == TREE_OK; i++) {
        result = tree_apply(t, &scratch, &records[i]);
        if (scratch.failed)
            result = TREE_NO_MEMORY;
        if (scratch.total > SCRATCH_BYTES)
            arena_free(&scratch);
    }
    arena_free(&scratch);
    return result == TREE_OK && !t->root ? TREE_MALFORMED : result;
}

entry *tree_signal(const tree *t, const char *name)
{
    const entry *newest = map_get(&t->newest_signals, slice_of(name));
    return newest ? newest->next_alike : NULL;
}

node *node_next_child(const node *parent, const node *previous)
{
    return LIST_ITEM(previous ? previous->link.next : parent->children.first, node, link);
}

entry *node_note(const node *n, const char *tag)
{
    for (list_link *link = n->notes.last; link; link = link->prev) {
        entry *note = LIST_ITEM(link, entry, link);
        if (!note->dropped && strcmp(note->tag, tag) == 0)
            return note;
    }
    return NULL;
}

val node_note_value(arena *a, const node *n, const char *tag)
{
    entry *note = node_note(n, tag);
    return note ? val_or_null(record_field(a, note->record.body, NOTE_VALUE)) : NULL;
}

const char *node_name(arena *a, const node *n)
{
    return n->parent ? val_str_or(record_field(a, n->begin->record.body, BEGIN_NAME), "") : "";
}

val node_input(arena *a, const node *n)
{
    return val_or_null(record_field(a, n->begin->record.body, n->parent ? BEGIN_INPUT : START_INPUT));
}

val node_result(arena *a, const node *n)
{
    return val_or_null(record_field(a, n->end->record.body, END_RESULT));
}

spend node_spent(arena *a, const node *n)
{
    if (n->end)
        return spend_of(record_field(a, n->end->record.body, END_SPEND));
    spend total = spend_of(val_get(node_note_value(a, n, "attempt"), "spent"));
    LIST_EACH(&n->children, node, link, child) {
        val carried = child->end ? record_field(a, child->end->record.body, END_CARRIED) : NULL;
        if (!val_is_null(carried))
            total = spend_of(val_at(carried, 0));
        spend_add(&total, node_spent(a, child));
    }
    return total;
}

/* Waiting until the waste is twice what is kept makes all summaries together at most half the journal. */
bool tree_wants_summary(const tree *t)
{
    size_t waste = t->applied_bytes - t->kept_bytes;
    return waste > LEAST_WASTE && waste > 2 * t->kept_bytes;
}

static void add_entry(buf *records, const entry *e, uint8_t mark)
{
    if (!e || e->dropped)
        return;
    store_record record = e->record;
    record.type |= mark;
    buf_add(records, &record, sizeof record);
}

static void add_node(buf *records, const node *n, uint8_t mark)
{
    if (!n)
        return;
    add_entry(records, n->begin, mark);
    if (!n->end || mark != RECORD_COPY) {
        LIST_EACH(&n->notes, entry, link, note)
            add_entry(records, note, mark);
        LIST_EACH(&n->children, node, link, child)
            add_node(records, child, mark);
        add_node(records, n->undo, mark);
    }
    add_entry(records, n->end, mark);
}

bool tree_summarise(tree *t, arena *a, int64_t now_ms, buf *records)
{
    val next_id = val_int(a, (int64_t)t->next_id);
    store_record summary = {RECORD_SUMMARY, now_ms, record_body(a, &next_id, 1)};
    buf_add(records, &summary, sizeof summary);
    add_node(records, t->root, RECORD_COPY);
    /* Last, or the copy of a receive would consume one again. */
    LIST_EACH(&t->signals, entry, link, signal)
        add_entry(records, signal, RECORD_COPY);
    t->applied_bytes = t->kept_bytes;
    return summary.body.data && !records->failed;
}

bool tree_copy_history(const tree *t, buf *records)
{
    add_node(records, t->root, 0);
    return !records->failed;
}
