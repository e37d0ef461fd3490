/* The engine's records. Each line is one: a digit for its type, and its fields as a JSON list, or else the
 * bytes of its body. */
#include "engine/tree/rewind.h"
#include "engine/value/json.h"
#include "tests/fuzz/fuzz.h"

static store_record take_record(arena *a, slice *input)
{
    slice line = take_line(a, input);
    uint8_t type = (uint8_t)(take_byte(&line) - '0');
    val parsed = json_parse(a, line), fields[END_FIELDS];
    for (size_t i = 0; i < END_FIELDS; i++)
        fields[i] = val_at(parsed, i);
    return (store_record){type, 1, val_failed(parsed) ? line : record_body(a, fields, END_FIELDS)};
}

static tree_result load(tree *t, const buf *records)
{
    return tree_load(t, BUF_ITEMS(records, store_record), BUF_COUNT(records, store_record));
}

/* All that a resume would learn of the call. */
static val describe(arena *a, const node *n)
{
    if (!n)
        return NULL;
    outcome ending;
    if (n->end)
        record_outcome(a, n->end->record.body, &ending);
    val parts = VAL_LIST_OF(a, val_int(a, (int64_t)n->id), val_str(a, node_name(a, n)), node_input(a, n),
                            n->end ? node_result(a, n) : NULL, spend_value(a, node_spent(a, n)));
    LIST_EACH(&n->notes, entry, link, note)
        parts = val_append(a, parts, node_note_value(a, n, note->tag));
    LIST_EACH(&n->children, node, link, child)
        parts = val_append(a, parts, describe(a, child));
    return val_append(a, parts, describe(a, n->undo));
}

static void require_summary_resumes_alike(arena *a, tree *t)
{
    buf summary = {0};
    tree resumed = {0};
    REQUIRE(tree_summarise(t, a, 1, &summary) && load(&resumed, &summary) == TREE_OK);
    REQUIRE(identical(a, describe(a, t->root), describe(a, resumed.root)));
    REQUIRE(resumed.kept_bytes == t->kept_bytes);
    tree_free(&resumed);
    buf_free(&summary);
}

/* As a retry does for NULL, and a rerun for a call. */
static void go_back(arena *a, tree *t, node *n)
{
    rewinding w = {t, a, .repeat_once = true};
    if (n)
        rewind_to_call(&w, n, false);
    else
        rewind_to_failure(&w);
    require_explained(w.refusal);
    buf history = {0};
    REQUIRE(tree_copy_history(t, &history));
    buf_free(&history);
}

void fuzz_tree(arena *a, slice input)
{
    buf records = {0};
    uint64_t call = input.len % 8;
    while (input.len > 0) {
        store_record record = take_record(a, &input);
        buf_add(&records, &record, sizeof record);
    }
    tree live = {0}, whole = {.whole = true};
    if (load(&live, &records) == TREE_OK)
        require_summary_resumes_alike(a, &live);
    if (load(&whole, &records) == TREE_OK) {
        describe(a, whole.root);
        node *n = call ? tree_find(&whole, call) : NULL;
        if (n ? node_counts(n) : whole.root->flags & ENDED_FAILED)
            go_back(a, &whole, n);
    }
    tree_free(&live);
    tree_free(&whole);
    buf_free(&records);
}
