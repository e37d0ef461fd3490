/* A run's records, arranged as the tree of its calls. The same function applies a record when it is written
 * and when it is read back, so a resumed run sees the tree that the live one had.
 *
 *  1. A call's children are in order of sequence number, and no two that count have the same one.
 *  2. Unless the tree is `whole`, it holds only what a resume needs: an ended call has no children or notes.
 *
 * The tree owns its nodes and entries. A zeroed tree is empty. */
#pragma once

#include "engine/tree/record.h"
#include "journal/base/list.h"
#include "journal/base/map.h"

/* Starts the tag of a note that a run leaves on a budget while it waits for more. */
#define NEED_TAG "need:"

/* A record that is kept. */
typedef struct entry {
    list_link link;
    store_record record;
    const char *tag;          /* of a note, or the name of a signal */
    struct entry *next_alike; /* unread signals of one name form a ring, from the oldest to the newest */
    uint32_t arrival;         /* of a signal: from 1, in the order in which they came */
    bool dropped;             /* by a rewind */
} entry;

typedef struct node {
    uint64_t id, sequence;
    call_kind kind;
    unsigned flags; /* end_flags */
    entry *begin, *end;
    list notes;
    struct node *parent;
    list_link link;
    list children;
    struct node *undo;       /* its CALL_UNDO, which is not among the children */
    list dropped;            /* children that a rewind took away */
    struct pawl_ctx *waiter; /* the scope that carries it out, while one does */
} node;

typedef struct {
    bool whole; /* keep everything, for history, rewinds and checks. Set it before the first record. */
    node *root;
    map nodes;          /* by id; only open ones unless `whole` */
    list signals;       /* unread, oldest first */
    map newest_signals; /* by name */
    uint64_t next_id;
    size_t kept_bytes, applied_bytes;
} tree;

typedef enum {
    TREE_OK,
    TREE_MALFORMED,
    TREE_NEWER, /* a type of record, kind of call, flag or edition that this version does not know */
    TREE_NO_MEMORY
} tree_result;

/* `scratch` is for temporary values. */
tree_result tree_apply(tree *t, arena *scratch, const store_record *record);
tree_result tree_load(tree *t, const store_record *records, size_t count);
void tree_free(tree *t);

node *tree_find(const tree *t, uint64_t id);
entry *tree_signal(const tree *t, const char *name);
/* The child after `previous`, or the first for NULL. */
node *node_next_child(const node *parent, const node *previous);
entry *node_note(const node *n, const char *tag);
/* These unpack into `a`. */
val node_note_value(arena *a, const node *n, const char *tag); /* NULL if it has no such note */
const char *node_name(arena *a, const node *n);
val node_input(arena *a, const node *n);
val node_result(arena *a, const node *n);
/* What the call has cost so far, with all that is nested in it. */
spend node_spent(arena *a, const node *n);

/* True once a resume would read much more than it needs. */
bool tree_wants_summary(const tree *t);
/* Appends store_records to `records`: a SUMMARY and its copies. They borrow from the tree and from `a`. */
bool tree_summarise(tree *t, arena *a, int64_t now_ms, buf *records);
/* Appends the records of every call that counts, in full: a journal that starts the same tree. */
bool tree_copy_history(const tree *t, buf *records);

/* For rewinds of a whole tree. */
void node_drop(node *n);
void node_reopen(node *n);
bool node_counts(const node *n); /* neither it nor a call around it was dropped */
void tree_drop_stale_notes(tree *t, arena *scratch);
