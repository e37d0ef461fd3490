/* Whether a schema can be used. What passes here is trusted by the validator: every keyword has its form,
 * every $ref leads to a schema, and no chain of them comes back without entering a member of the value. */
#include "sdk/schema/schema.h"

#include "engine/value/json.h"
#include "journal/base/limits.h"
#include "journal/base/map.h"
#include "sdk/schema/keywords.h"
#include "sdk/schema/pattern.h"
#include "sdk/schema/place.h"
#include "sdk/schema/type.h"
#include "sdk/value/text.h"

typedef struct node node;

/* A schema that is an object. */
struct node {
    val schema;
    const schema_place *at;
    node *next;        /* in the order of the text */
    node *first_inner; /* those that apply in place, linked by `sibling` */
    node *sibling;
    enum { UNSEEN, ENTERED, LEFT } state;
};

typedef struct {
    arena *arena;
    arena scratch;
    val root;
    map nodes; /* by the address of their schema */
    node *first, **last;
    val failure;
} checker;

static bool no_memory(checker *c)
{
    c->failure = val_out_of_memory();
    return false;
}

PRINTF_LIKE(3, 4) static bool refuse(checker *c, const schema_place *at, const char *format, ...)
{
    buf text = {0};
    schema_place_write(&text, at);
    buf_add_str(&text, ": ");
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    val failure = text.failed ? val_out_of_memory() : val_fail(c->arena, "invalid", "%s", text.data);
    c->failure =
        val_refused(failure) ? failure : val_fail_with(c->arena, failure, schema_place_path(c->arena, at));
    buf_free(&text);
    return false;
}

static bool expect(checker *c, const schema_place *at, val v, bool holds, const char *wanted)
{
    return holds || refuse(c, at, "expected %s, but found %s", wanted, text_describe(&c->scratch, v));
}

/* The nodes outlive the walk, so their places do too. NULL if out of memory. */
static const schema_place *place_of(checker *c, const schema_place *outer, val v, size_t index)
{
    schema_place *at = ARENA_NEW(&c->scratch, schema_place);
    if (at)
        *at = schema_place_of(outer, v, index);
    else
        no_memory(c);
    return at;
}

static bool check_pattern(checker *c, const schema_place *at, slice source)
{
    problem why;
    schema_pattern *pattern = schema_pattern_compile(&c->scratch, source, &why);
    schema_pattern_free(pattern);
    return pattern || refuse(c, at, "%s is not a usable regular expression: %s",
                             text_quote(&c->scratch, source), why.message);
}

static bool check_names(checker *c, const schema_place *at, val names)
{
    bool ok = expect(c, at, names, val_kind_of(names) == VAL_LIST, "a list of property names");
    for (size_t i = 0; ok && i < val_len(names); i++)
        ok = expect(c, &(schema_place){at, .index = i}, val_at(names, i),
                    val_kind_of(val_at(names, i)) == VAL_STR, "a property name");
    return ok;
}

static bool check_type_name(checker *c, const schema_place *at, val name)
{
    return expect(c, at, name, schema_type_phrase(name),
                  "\"string\", \"integer\", \"number\", \"boolean\", \"array\", \"object\" or \"null\"");
}

static bool check_type(checker *c, const schema_place *at, val types)
{
    if (val_kind_of(types) != VAL_LIST)
        return check_type_name(c, at, types);
    bool ok = val_len(types) > 0 || refuse(c, at, "the list is empty; name at least one type");
    for (size_t i = 0; ok && i < val_len(types); i++)
        ok = check_type_name(c, &(schema_place){at, .index = i}, val_at(types, i));
    return ok;
}

static bool is_divisor(val v)
{
    number_text room;
    decimal d = val_is_number(v) ? val_decimal(v, &room) : (decimal){0};
    return !d.negative && d.count > 0 && d.count <= DECIMAL_DIVISOR_DIGITS;
}

static bool check_schema(checker *c, const schema_place *at, val schema, node *applied_by);

static bool check_members(checker *c, const schema_place *at, keyword_form form, val v, node *applied_by)
{
    bool ok = form == FORM_SCHEMAS ? expect(c, at, v, val_kind_of(v) == VAL_LIST, "a list of schemas")
                                   : expect(c, at, v, val_kind_of(v) == VAL_OBJECT, "an object");
    if (ok && form == FORM_SCHEMAS && val_len(v) == 0)
        return refuse(c, at, "the list is empty; give at least one schema");
    for (size_t i = 0; ok && i < val_len(v); i++) {
        const schema_place *member = place_of(c, at, v, i);
        if (!member || (form == FORM_SCHEMAS_BY_PATTERN && !check_pattern(c, member, member->key)))
            return false;
        ok = form == FORM_NAMES_BY_NAME ? check_names(c, member, val_at(v, i))
                                        : check_schema(c, member, val_at(v, i), applied_by);
    }
    return ok;
}

static bool check_keyword(checker *c, const schema_place *at, const schema_keyword *keyword, val v, node *in)
{
    val_kind kind = val_kind_of(v);
    node *applied_by = keyword->in_place ? in : NULL;
    switch (keyword->form) {
    case FORM_NOTE:
    case FORM_ANY:
        return true;
    case FORM_BOOL:
        return expect(c, at, v, kind == VAL_BOOL, "true or false");
    case FORM_NUMBER:
        return expect(c, at, v, val_is_number(v), "a number");
    case FORM_DIVISOR:
        return expect(c, at, v, is_divisor(v), "a number above 0 with at most 18 digits");
    case FORM_COUNT:
        return expect(c, at, v, schema_is_integer(v) && val_real_or(v, -1) >= 0, "a whole number, 0 or more");
    case FORM_LIST:
        return expect(c, at, v, kind == VAL_LIST, "a list");
    case FORM_NAMES:
        return check_names(c, at, v);
    case FORM_TYPE:
        return check_type(c, at, v);
    case FORM_PATTERN:
        return expect(c, at, v, kind == VAL_STR, "a regular expression") &&
               check_pattern(c, at, val_slice(v));
    case FORM_ID:
        if (at->outer)
            return refuse(c, at, "\"$id\" is supported only at the top; refer to inner schemas by pointer");
        return expect(c, at, v, kind == VAL_STR, "a URI");
    case FORM_REFERENCE:
        return expect(c, at, v, kind == VAL_STR, "a pointer such as \"#/$defs/name\"");
    case FORM_SCHEMA:
        if (kind == VAL_LIST && slice_equal(at->key, slice_of("items")))
            return refuse(c, at,
                          "\"items\" takes one schema; put a schema for each position in \"prefixItems\"");
        return check_schema(c, at, v, applied_by);
    case FORM_REFUSED:
        return refuse(c, at, "\"%s\" is not supported; %s", keyword->name, keyword->instead);
    default:
        return check_members(c, at, keyword->form, v, applied_by);
    }
}

static bool refuse_unknown(checker *c, const schema_place *at)
{
    const char *name = text_quote(&c->scratch, at->key), *near = schema_keyword_near(at->key.data);
    if (near)
        return refuse(c, at, "unknown keyword %s (did you mean \"%s\"?)", name, near);
    return refuse(c, at,
                  "unknown keyword %s; a property belongs in \"properties\", and a note starts with \"x-\"",
                  name);
}

static node *add_node(checker *c, const schema_place *at, val schema, node *applied_by)
{
    node *n = ARENA_NEW(&c->scratch, node);
    if (!n)
        return NULL;
    *n = (node){.schema = schema, .at = at};
    if (applied_by) {
        n->sibling = applied_by->first_inner;
        applied_by->first_inner = n;
    }
    *c->last = n;
    c->last = &n->next;
    return map_put(&c->nodes, (slice){(const char *)&n->schema, sizeof(val)}, n) ? n : NULL;
}

static bool check_schema(checker *c, const schema_place *at, val schema, node *applied_by)
{
    if (val_kind_of(schema) != VAL_OBJECT)
        return expect(c, at, schema, val_kind_of(schema) == VAL_BOOL,
                      "a schema such as {\"type\": \"string\"}");
    node *n = add_node(c, at, schema, applied_by);
    bool ok = n || no_memory(c);
    for (size_t i = 0; ok && i < val_len(schema); i++) {
        const schema_place *member = place_of(c, at, schema, i);
        const schema_keyword *keyword = schema_keyword_named(val_key_at(schema, i));
        ok = member &&
             (keyword ? check_keyword(c, member, keyword, val_at(schema, i), n) : refuse_unknown(c, member));
    }
    return ok;
}

static bool check_loops(checker *c, node *n, size_t depth);

static bool check_reference(checker *c, node *n, val reference, size_t depth)
{
    const schema_place at = {n->at, slice_of("$ref")};
    val target = schema_resolve(&c->scratch, c->root, reference);
    if (val_kind_of(target) == VAL_BOOL)
        return true;
    node *next = map_get(&c->nodes, (slice){(const char *)&target, sizeof target});
    if (!next)
        return refuse(
            c, &at, "the \"$ref\" %s leads to no schema in this one; use a pointer such as \"#/$defs/name\"",
            json_excerpt(&c->scratch, reference));
    return check_loops(c, next, depth + 1);
}

static bool check_loops(checker *c, node *n, size_t depth)
{
    if (n->state == LEFT)
        return true;
    if (n->state == ENTERED)
        return refuse(c, n->at,
                      "this schema comes back to itself through \"$ref\" without entering a property "
                      "or an item, so a check would never end");
    if (depth >= LIMIT_SCHEMA_DEPTH)
        return refuse(c, n->at, "schemas refer to one another more than the limit of %d deep",
                      LIMIT_SCHEMA_DEPTH);
    n->state = ENTERED;
    val reference = val_get(n->schema, "$ref");
    bool ok = !reference || check_reference(c, n, reference, depth);
    for (node *inner = n->first_inner; ok && inner; inner = inner->sibling)
        ok = check_loops(c, inner, depth + 1);
    n->state = LEFT;
    return ok;
}

val schema_check(arena *a, val schema)
{
    if (val_failed(schema))
        return schema;
    checker c = {.arena = a, .root = schema};
    c.last = &c.first;
    bool ok = check_schema(&c, NULL, schema, NULL);
    for (node *n = c.first; ok && n; n = n->next)
        ok = check_loops(&c, n, 0);
    if (c.scratch.failed)
        no_memory(&c);
    a->failed |= c.failure == val_out_of_memory();
    map_free(&c.nodes);
    arena_free(&c.scratch);
    return c.failure;
}
