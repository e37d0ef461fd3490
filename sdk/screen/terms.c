/* Finds any of a list of terms in one pass, with an Aho-Corasick automaton. The depth of its current node is
 * how much of the text could still become a term. */
#include "sdk/screen/finder.h"
#include "sdk/screen/spelling.h"

#include <stdlib.h>

/* Nodes are named by their index. The root is 0, which also stands for "none". */
typedef struct {
    uint32_t child, sibling;
    uint32_t fallback; /* the node of the longest proper suffix */
    uint32_t depth;
    uint32_t term_len; /* of the longest term that ends here */
    uint8_t byte;
} node;

typedef struct {
    finder base;
    spelling how;
    const char *reason;
    buf nodes;
    uint32_t first[256]; /* the root's children */
    size_t ring;         /* a power of two, and no less than any depth */
} term_finder;

typedef struct {
    uint32_t node;
    spelled character;
    size_t count;    /* of spelled bytes */
    size_t starts[]; /* where in the text the latest `ring` of them came from */
} term_search;

static uint32_t child_of(const term_finder *t, uint32_t parent, uint8_t byte)
{
    if (parent == 0)
        return t->first[byte];
    const node *nodes = BUF_ITEMS(&t->nodes, node);
    uint32_t child = nodes[parent].child;
    while (child && nodes[child].byte != byte)
        child = nodes[child].sibling;
    return child;
}

static uint32_t follow(const term_finder *t, uint32_t from, uint8_t byte)
{
    uint32_t next = child_of(t, from, byte);
    while (!next && from) {
        from = BUF_ITEMS(&t->nodes, node)[from].fallback;
        next = child_of(t, from, byte);
    }
    return next;
}

static bool insert(term_finder *t, slice term)
{
    uint32_t at = 0;
    for (size_t i = 0; i < term.len; i++) {
        uint8_t byte = (uint8_t)term.data[i];
        uint32_t next = child_of(t, at, byte);
        if (!next) {
            node added = {
                .sibling = BUF_ITEMS(&t->nodes, node)[at].child, .depth = (uint32_t)i + 1, .byte = byte};
            next = (uint32_t)BUF_COUNT(&t->nodes, node);
            if (next == UINT32_MAX || !buf_add(&t->nodes, &added, sizeof added))
                return false;
            BUF_ITEMS(&t->nodes, node)[at].child = next;
            if (at == 0)
                t->first[byte] = next;
        }
        at = next;
    }
    BUF_ITEMS(&t->nodes, node)[at].term_len = (uint32_t)term.len;
    while (t->ring < term.len)
        t->ring *= 2;
    return true;
}

/* Breadth first, since a node's fallback is shallower than the node. */
static bool link_fallbacks(term_finder *t)
{
    node *nodes = BUF_ITEMS(&t->nodes, node);
    uint32_t *queue = calloc(BUF_COUNT(&t->nodes, node), sizeof *queue);
    if (!queue)
        return false;
    for (size_t head = 0, tail = 1; head < tail; head++) {
        uint32_t parent = queue[head];
        for (uint32_t child = nodes[parent].child; child; child = nodes[child].sibling) {
            node *n = &nodes[child];
            n->fallback = parent ? follow(t, nodes[parent].fallback, n->byte) : 0;
            if (!n->term_len)
                n->term_len = nodes[n->fallback].term_len;
            queue[tail++] = child;
        }
    }
    free(queue);
    return true;
}

static const char *advance(const finder *f, search *s, slice text, bool last, buf *found)
{
    const term_finder *t = (const term_finder *)f;
    if (!s->state && !(s->state = calloc(1, sizeof(term_search) + t->ring * sizeof(size_t))))
        return FINDER_NO_MEMORY;
    term_search *at = s->state;
    const node *nodes = BUF_ITEMS(&t->nodes, node);
    const size_t mask = t->ring - 1;
    while (s->read < text.len) {
        size_t start = s->read;
        s->read = spell_character(t->how, text, start, &at->character);
        for (size_t i = 0; i < at->character.len; i++) {
            at->starts[at->count++ & mask] = start;
            at->node = follow(t, at->node, (uint8_t)at->character.bytes[i]);
            size_t len = nodes[at->node].term_len;
            if (len > 0)
                finding_add(found, (finding){at->starts[(at->count - len) & mask], s->read, t->reason});
        }
    }
    s->settled = last || !at->node ? text.len : at->starts[(at->count - nodes[at->node].depth) & mask];
    return NULL;
}

static void destroy(finder *f)
{
    buf_free(&((term_finder *)f)->nodes);
    free(f);
}

finder *finder_of_terms(val terms, bool loose, const char *reason, problem *p)
{
    term_finder *t = malloc(sizeof *t);
    if (!t) {
        problem_set(p, FINDER_NO_MEMORY);
        return NULL;
    }
    *t = (term_finder){{advance, destroy}, loose ? SPELL_LOOSELY : SPELL_EXACTLY, reason, .ring = 1};
    bool ok = buf_add(&t->nodes, &(node){0}, sizeof(node));
    buf term = {0};
    for (size_t i = 0; ok && i < val_len(terms); i++) {
        buf_truncate(&term, 0);
        ok = spell_text(t->how, val_slice(val_at(terms, i)), &term) && insert(t, buf_slice(&term));
    }
    buf_free(&term);
    if (ok && link_fallbacks(t))
        return &t->base;
    destroy(&t->base);
    problem_set(p, FINDER_NO_MEMORY);
    return NULL;
}
