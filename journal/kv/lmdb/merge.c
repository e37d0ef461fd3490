#include "journal/kv/lmdb/merge.h"

static bool comes_first(const merge *m, const merge_source *a, const merge_source *b)
{
    int order = slice_compare(a->at.key, b->at.key);
    return order == 0 ? a->age < b->age : (order < 0) != m->backward;
}

void merge_begin(merge *m, trees *t, kv_table table, bool backward)
{
    m->trees = t;
    m->table = table;
    m->backward = backward;
    m->added = m->count = 0;
}

static void add(merge *m, merge_source source)
{
    INVARIANT(m->added < COUNT_OF(m->sources));
    source.age = m->added;
    merge_source *added = &m->sources[m->added++];
    *added = source;
    size_t place = m->count++;
    for (; place > 0 && comes_first(m, added, m->heap[(place - 1) / 2]); place = (place - 1) / 2)
        m->heap[place] = m->heap[(place - 1) / 2];
    m->heap[place] = added;
}

void merge_add_changes(merge *m, changes c, slice from)
{
    size_t index = 0;
    if (!changes_find(&c, from, &index) && m->backward)
        index--;
    if (index < c.count)
        add(m, (merge_source){changes_at(&c, index), c, index});
}

int merge_add_tree(merge *m, slice from)
{
    kv_pair found;
    int error = trees_seek(m->trees, m->table, from, m->backward, &found);
    if (!error)
        add(m, (merge_source){found, .is_tree = true});
    return error == MDB_NOTFOUND ? 0 : error;
}

static int advance(merge *m, merge_source *source)
{
    if (source->is_tree)
        return trees_step(m->trees, m->table, m->backward, &source->at);
    source->index += m->backward ? SIZE_MAX : 1;
    if (source->index >= source->changes.count)
        return MDB_NOTFOUND;
    source->at = changes_at(&source->changes, source->index);
    return 0;
}

static void sink(merge *m, merge_source *source)
{
    size_t place = 0;
    for (size_t child = 1; child < m->count; child = 2 * place + 1) {
        child += child + 1 < m->count && comes_first(m, m->heap[child + 1], m->heap[child]);
        if (!comes_first(m, m->heap[child], source))
            break;
        m->heap[place] = m->heap[child];
        place = child;
    }
    m->heap[place] = source;
}

int merge_current(const merge *m, kv_pair *found)
{
    if (m->count == 0)
        return MDB_NOTFOUND;
    *found = m->heap[0]->at;
    return 0;
}

/* The tree is the oldest, so it is the last to pass a key. It passes only one, or a damaged tree that repeats
 * a key could hold the walk for ever. */
int merge_step(merge *m, kv_pair *found)
{
    slice passed = m->count > 0 ? m->heap[0]->at.key : (slice){0};
    for (bool more = true; more && m->count > 0 && slice_equal(m->heap[0]->at.key, passed);) {
        merge_source *source = m->heap[0];
        int error = advance(m, source);
        if (error && error != MDB_NOTFOUND)
            return error;
        more = !source->is_tree;
        sink(m, error ? m->heap[--m->count] : source);
    }
    return merge_current(m, found);
}
