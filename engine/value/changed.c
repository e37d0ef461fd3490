/* A large object that val_with made is an unchanged object and two trees of what has been set since. Setting
 * a key copies one path of each tree and shares the rest, so n of them take n log n, and no version of the
 * object is ever written to. */
#include "engine/value/node.h"
#include "journal/base/hash.h"

enum { DIGIT_BITS = 2, DIGITS = 1 << DIGIT_BITS };

typedef struct {
    object_member member;
    uint32_t position;
} setting;

/* A digital search tree: a setting is somewhere on the path that the digits of its code spell. */
typedef struct twig {
    const setting *setting;
    const struct twig *below[DIGITS];
} twig;

struct object_changes {
    const object_node *base; /* has no changes */
    const twig *by_position; /* every member that was set; the code is its position */
    const twig *added;       /* the keys that `base` lacks, each as it was first set; the code is its hash */
    size_t deepest;          /* members that give the object its depth */
};

/* NULL if out of memory. */
static const twig *put(arena *a, const twig *old, uint64_t code, const setting *s)
{
    const twig *root = NULL;
    for (const twig **link = &root;; code >>= DIGIT_BITS) {
        twig *copy = arena_alloc(a, sizeof *copy);
        if (!copy)
            return NULL;
        *copy = old ? *old : (twig){0};
        *link = copy;
        if (!old || old->setting->position == s->position) {
            copy->setting = s;
            return root;
        }
        link = &copy->below[code % DIGITS];
        old = *link;
    }
}

const object_member *node_changed_member(const object_node *object, size_t position)
{
    size_t code = position;
    for (const twig *t = object->changes->by_position; t; t = t->below[code % DIGITS], code >>= DIGIT_BITS)
        if (t->setting->position == position)
            return &t->setting->member;
    return &object->changes->base->members[position];
}

size_t node_changed_position(const object_node *object, slice key)
{
    uint64_t code = hash_checksum(key, 0);
    for (const twig *t = object->changes->added; t; t = t->below[code % DIGITS], code >>= DIGIT_BITS)
        if (slice_equal(t->setting->member.key, key))
            return t->setting->position;
    return node_position(object->changes->base, key);
}

static object_changes changes_of(const object_node *object)
{
    if (object->changes)
        return *object->changes;
    object_changes none = {object};
    for (size_t i = 0; i < object->count; i++)
        none.deepest += object->members[i].value->depth + 1 == object->head.depth;
    return none;
}

val node_change(arena *a, const object_node *object, size_t position, object_member member)
{
    val value = member.value, old = position < object->count ? node_member(object, position)->value : NULL;
    object_changes next = changes_of(object);
    size_t below = object->head.depth - 1U;
    next.deepest -= old && old->depth == below;
    next.deepest = value->depth > below ? 1 : next.deepest + (value->depth == below);
    if (next.deepest == 0)
        return NULL;

    setting *s = arena_alloc(a, sizeof *s);
    object_changes *changes = arena_alloc(a, sizeof *changes);
    object_node *changed = node_begin_object(a, 0);
    if (!s || !changes || !changed)
        return val_out_of_memory();
    *s = (setting){member, (uint32_t)position};
    if (!(next.by_position = put(a, next.by_position, position, s)) ||
        (!old && !(next.added = put(a, next.added, hash_checksum(member.key, 0), s))))
        return val_out_of_memory();
    *changes = next;
    changed->changes = changes;
    changed->count = object->count + !old;
    changed->tokens = (uint32_t)(object->tokens + node_tokens(value) + !old - (old ? node_tokens(old) : 0));
    size_t size = object->head.size - node_header_size(object->count) + node_header_size(changed->count);
    size = (old ? size - old->size : size + node_string_size(member.key.len)) + value->size;
    return node_seal(a, &changed->head, VAL_OBJECT, size, (value->depth > below ? value->depth : below) + 1);
}
