#include "workers/yaml/document.h"

#include "engine/value/json.h"
#include "journal/base/limits.h"
#include "journal/base/map.h"
#include "workers/base/textfile.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

val node_fail(arena *a, const node *n, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const char *message = arena_vprintf(a, format, args);
    va_end(args);
    if (!message)
        return val_out_of_memory();
    return n->line ? val_fail(a, "invalid", "%s:%zu: %s", n->source, n->line, message)
                   : val_fail(a, "invalid", "%s: %s", n->source, message);
}

static const node_member *find_member(const node *n, slice key)
{
    for (size_t i = 0; n && i < n->count; i++)
        if (n->members[i].key && slice_equal(val_slice(n->members[i].key->text), key))
            return &n->members[i];
    return NULL;
}

const node *node_get(const node *n, const char *key)
{
    const node_member *member = find_member(n, slice_of(key));
    return member ? member->value : NULL;
}

const node *node_find(const node *n, val path)
{
    for (size_t i = 0; i < val_len(path); i++) {
        val step = val_at(path, i);
        size_t index = (size_t)val_int_or(step, -1);
        const node_member *member = index < n->count ? &n->members[index] : find_member(n, val_slice(step));
        if (!member)
            break;
        n = member->key && i + 1 == val_len(path) ? member->key : member->value;
    }
    return n;
}

#ifdef PAWL_YAML

#include <yaml.h>

typedef struct {
    arena *arena;
    node origin; /* what every node starts from; its line is 0 if lines are not told */
    slice text;
    yaml_parser_t parser;
    yaml_event_t event;
    map anchors; /* a node enters once it is whole, so none can hold itself */
    size_t merged;
    val failure;
} reader;

static node place_at(const reader *r, size_t lines_before)
{
    node place = r->origin;
    place.line = r->origin.line ? lines_before + 1 : 0;
    return place;
}

static bool refuse(reader *r, val failure)
{
    if (!r->failure)
        r->failure = failure;
    return false;
}

/* Slips that cannot be seen, or that libyaml describes in its own terms. NULL if there is none here. */
static const char *slip_in(slice line, bool is_at_fault)
{
    static const char NO_BREAK_SPACE[] = "\xC2\xA0";
    const char *start = line.data + strspn(line.data, " ");
    const char *space = memmem(line.data, line.len, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE));
    if (space && (space == start || space[-1] == ':' || space[-1] == '-'))
        return "it has a no-break space, as text from a web page does; type a plain one";
    if (is_at_fault && *start == '\t')
        return "this line is indented with a tab; YAML needs spaces";
    return is_at_fault && strncmp(start, "```", 3) == 0 ? "remove the ``` lines, which are Markdown" : NULL;
}

static val syntax_error(reader *r)
{
    const yaml_parser_t *p = &r->parser;
    if (p->error == YAML_MEMORY_ERROR)
        return val_out_of_memory();
    if (p->error == YAML_READER_ERROR) {
        node place = place_at(r, textfile_lines_before(r->text, p->problem_offset));
        return node_fail(r->arena, &place, "%s; save it as UTF-8 text", p->problem);
    }
    node place = r->origin;
    slice rest = r->text;
    for (size_t i = 0; i <= p->problem_mark.line; i++) {
        const char *slip = slip_in(textfile_next_line(&rest), i == p->problem_mark.line);
        place = place_at(r, i);
        if (slip)
            return node_fail(r->arena, &place, "%s", slip);
    }
    if (strstr(p->problem, "mapping values are not allowed"))
        return node_fail(r->arena, &place,
                         "a colon is out of place; check the indentation, and quote text that holds \": \"");
    if (strstr(p->problem, "expected <document start>"))
        return node_fail(r->arena, &place,
                         "a second value starts here; check the indentation, or if this is a batch, end its "
                         "name in .jsonl");
    if (p->context && place.line && p->context_mark.line != p->problem_mark.line)
        return node_fail(r->arena, &place, "bad YAML: %s, %s that starts on line %zu", p->problem, p->context,
                         p->context_mark.line + 1);
    return node_fail(r->arena, &place, "bad YAML at column %zu: %s", p->problem_mark.column + 1, p->problem);
}

static bool advance(reader *r)
{
    yaml_event_delete(&r->event);
    return yaml_parser_parse(&r->parser, &r->event) || refuse(r, syntax_error(r));
}

static bool is_any(const char *text, const char *lower, const char *title, const char *upper)
{
    return strcmp(text, lower) == 0 || strcmp(text, title) == 0 || strcmp(text, upper) == 0;
}

static val typed_scalar(arena *a, val written)
{
    const char *text = val_slice(written).data;
    if (!*text || strcmp(text, "~") == 0 || is_any(text, "null", "Null", "NULL"))
        return val_null();
    if (is_any(text, "true", "True", "TRUE") || is_any(text, "false", "False", "FALSE"))
        return val_bool(*text == 't' || *text == 'T');
    /* YAML has +5 and .5 where JSON has 5 and 0.5. */
    const char *digits = text + (*text == '+' || *text == '-');
    if (!*digits || !strchr("0123456789.", *digits))
        return written;
    val literal = val_strf(a, "%s%s%s", *text == '-' ? "-" : "", *digits == '.' ? "0" : "", digits);
    decimal number;
    if (val_failed(literal))
        return literal;
    return decimal_read(val_slice(literal), &number) == val_len(literal) ? val_number(a, val_slice(literal))
                                                                         : written;
}

static bool read_scalar(reader *r, node *n)
{
    const char *tag = (const char *)r->event.data.scalar.tag;
    bool is_string = tag ? strcmp(tag, YAML_STR_TAG) == 0 : !r->event.data.scalar.plain_implicit;
    n->text =
        val_strn(r->arena, (slice){(const char *)r->event.data.scalar.value, r->event.data.scalar.length});
    n->value = is_string || val_failed(n->text) ? n->text : typed_scalar(r->arena, n->text);
    return true;
}

static const node *read_node(reader *r, size_t depth);

static bool add_member(reader *r, buf *members, map *keys, node_member member)
{
    return (buf_add(members, &member, sizeof member) &&
            (!member.key || map_put(keys, val_slice(member.key->text), (void *)member.key))) ||
           refuse(r, val_out_of_memory());
}

/* Adds the members of `from`, a mapping or a list of them, whose keys are not there yet. */
static bool merge(reader *r, buf *members, map *keys, const node *from, bool may_be_list)
{
    val_kind kind = val_kind_of(from->value);
    if (kind != VAL_OBJECT && !(kind == VAL_LIST && may_be_list))
        return refuse(r, node_fail(r->arena, from, "<< takes a mapping, or a list of mappings"));
    r->merged += from->count;
    if (r->merged > LIMIT_YAML_MERGED_KEYS)
        return refuse(r, node_fail(r->arena, from, "<< copies over %d keys in all", LIMIT_YAML_MERGED_KEYS));
    for (size_t i = 0; i < from->count; i++) {
        node_member member = from->members[i];
        if (!member.key
                ? !merge(r, members, keys, member.value, false)
                : !map_get(keys, val_slice(member.key->text)) && !add_member(r, members, keys, member))
            return false;
    }
    return true;
}

static const node *read_key(reader *r, const map *keys, size_t depth)
{
    const node *key = read_node(r, depth);
    const node *former = key && key->text ? map_get(keys, val_slice(key->text)) : NULL;
    if (key && !key->text)
        refuse(r, node_fail(r->arena, key, "a key must be a word; put text that starts with { in quotes"));
    else if (former && former->line)
        refuse(r, node_fail(r->arena, key, "\"%s\" is given twice, first on line %zu; keep one",
                            val_slice(key->text).data, former->line));
    else if (former)
        refuse(r, node_fail(r->arena, key, "\"%s\" is given twice; keep one", val_slice(key->text).data));
    return r->failure || !advance(r) ? NULL : key;
}

static bool read_members(reader *r, buf *members, bool keyed, size_t depth)
{
    map keys = {0};
    const node *merged = NULL;
    while (advance(r) && r->event.type != (keyed ? YAML_MAPPING_END_EVENT : YAML_SEQUENCE_END_EVENT)) {
        node_member member = {.key = keyed ? read_key(r, &keys, depth) : NULL};
        member.value = r->failure ? NULL : read_node(r, depth);
        if (!member.value)
            break;
        if (!merged && member.key && val_is_str(member.key->text, "<<"))
            merged = member.value;
        else if (!add_member(r, members, &keys, member))
            break;
    }
    if (merged && !r->failure)
        merge(r, members, &keys, merged, true);
    map_free(&keys);
    return !r->failure;
}

static bool read_collection(reader *r, node *n, bool keyed, size_t depth)
{
    if (depth >= LIMIT_VALUE_DEPTH)
        return refuse(r, node_fail(r->arena, n, "it is nested more than %d deep", LIMIT_VALUE_DEPTH));
    buf gathered = {0};
    bool whole = read_members(r, &gathered, keyed, depth + 1);
    n->count = BUF_COUNT(&gathered, node_member);
    node_member *members = arena_array(r->arena, n->count + 1, sizeof *members);
    slice *keys = arena_array(r->arena, n->count + 1, sizeof *keys);
    val *values = arena_array(r->arena, n->count + 1, sizeof *values);
    if (!members || !keys || !values) {
        refuse(r, val_out_of_memory());
        whole = false;
    }
    for (size_t i = 0; whole && i < n->count; i++) {
        members[i] = BUF_ITEMS(&gathered, node_member)[i];
        keys[i] = val_slice(keyed ? members[i].key->text : NULL);
        values[i] = members[i].value->value;
    }
    buf_free(&gathered);
    n->members = members;
    if (whole)
        n->value =
            keyed ? val_object_of(r->arena, keys, values, n->count) : val_list(r->arena, values, n->count);
    return whole;
}

static const node *read_alias(reader *r, const node *place)
{
    const char *name = (const char *)r->event.data.alias.anchor;
    const node *named = map_get(&r->anchors, slice_of(name));
    if (!named)
        refuse(r, node_fail(r->arena, place,
                            "*%s names no anchor that ends above it; if it is text, quote it", name));
    return named;
}

/* Reads the node that the current event starts, and stops on its last event. NULL on failure. */
static const node *read_node(reader *r, size_t depth)
{
    node *n = ARENA_NEW(r->arena, node);
    if (!n) {
        refuse(r, val_out_of_memory());
        return NULL;
    }
    *n = place_at(r, r->event.start_mark.line);
    if (r->event.type == YAML_ALIAS_EVENT)
        return read_alias(r, n);

    bool scalar = r->event.type == YAML_SCALAR_EVENT, keyed = r->event.type == YAML_MAPPING_START_EVENT;
    const char *tag = (const char *)(scalar  ? r->event.data.scalar.tag
                                     : keyed ? r->event.data.mapping_start.tag
                                             : r->event.data.sequence_start.tag);
    const char *anchor = arena_str(r->arena, (const char *)(scalar  ? r->event.data.scalar.anchor
                                                            : keyed ? r->event.data.mapping_start.anchor
                                                                    : r->event.data.sequence_start.anchor));
    if (tag && strstr(tag, "tag:yaml.org,2002:") != tag)
        refuse(r, node_fail(r->arena, n, "unknown tag %s; if it is text, quote it", tag));
    else if ((scalar ? read_scalar(r, n) : read_collection(r, n, keyed, depth)) && val_failed(n->value))
        refuse(r, node_fail(r->arena, n, "%s", val_failure_message(n->value)));
    if (!r->failure && (r->arena->failed || (anchor && !map_put(&r->anchors, slice_of(anchor), n))))
        refuse(r, val_out_of_memory());
    return r->failure ? NULL : n;
}

static const node *read_stream(reader *r)
{
    const node *root = NULL;
    while (!r->failure && advance(r) && r->event.type != YAML_STREAM_END_EVENT) {
        const node *n = r->event.type == YAML_DOCUMENT_START_EVENT && advance(r) ? read_node(r, 0) : NULL;
        if (n && !val_is_null(n->value) && root)
            refuse(r, node_fail(r->arena, n, "a second document starts here; remove the --- above it"));
        else if (n && !val_is_null(n->value))
            root = n;
    }
    if (!root)
        refuse(r, node_fail(r->arena, &(node){.source = r->origin.source}, "it is empty"));
    return root;
}

/* JSON escapes a character above U+FFFF as two surrogates, which libyaml refuses. They become YAML's one
 * escape, so every line keeps its number. Only in JSON is each backslash sure to start an escape. */
static slice join_surrogates(arena *a, slice text)
{
    enum { PAIR_BYTES = 12 };
    if ((!memmem(text.data, text.len, "\\ud", 3) && !memmem(text.data, text.len, "\\uD", 3)) ||
        val_failed(json_parse(a, text)))
        return text;
    buf joined = {0};
    for (size_t i = 0, len = 0; i < text.len; i += len) {
        len = text.data[i] == '\\' ? 2 : 1;
        bool may_be_pair = len == 2 && text.len - i >= PAIR_BYTES && text.data[i + 1] == 'u';
        val quoted = may_be_pair ? val_strf(a, "\"%.*s\"", PAIR_BYTES, text.data + i) : NULL;
        slice decoded = val_slice(quoted ? json_parse(a, val_slice(quoted)) : NULL);
        utf8proc_int32_t code = 0;
        if (decoded.len == 4 && utf8proc_iterate((const utf8proc_uint8_t *)decoded.data, 4, &code) == 4) {
            buf_printf(&joined, "\\U%08X", (unsigned)code);
            len = PAIR_BYTES;
        } else {
            buf_add(&joined, text.data + i, len);
        }
    }
    a->failed |= joined.failed;
    text = val_slice(val_bytes(a, buf_slice(&joined)));
    buf_free(&joined);
    return text;
}

static val parse(arena *a, node origin, const char *folder, slice text, const node **root)
{
    char absolute[PATH_MAX];
    if (!realpath(folder, absolute))
        return node_fail(a, &origin, "cannot find its folder: %s", strerror(errno));
    origin.folder = arena_str(a, absolute);
    text = join_surrogates(a, text);
    reader r = {.arena = a, .origin = origin, .text = text};
    if (!origin.folder || !yaml_parser_initialize(&r.parser))
        return val_out_of_memory();
    yaml_parser_set_input_string(&r.parser, (const unsigned char *)text.data, text.len);
    *root = read_stream(&r);
    yaml_event_delete(&r.event);
    yaml_parser_delete(&r.parser);
    map_free(&r.anchors);
    return r.failure;
}

#else

static val parse(arena *a, node origin, const char *folder, slice text, const node **root)
{
    (void)folder, (void)text, (void)root;
    origin.line = 0;
    return node_fail(a, &origin, "this build cannot read YAML; build with -DPAWL_YAML=ON");
}

#endif

val document_parse(arena *a, const char *option, slice text, const node **root)
{
    return parse(a, (node){.source = option}, ".", text, root);
}

val document_read(arena *a, const char *path, const node **root)
{
    char *folder = arena_str(a, path);
    if (!folder)
        return val_out_of_memory();
    buf text = {0};
    val failure = textfile_read(a, path, LIMIT_YAML_BYTES, &text);
    if (!failure)
        failure = parse(a, (node){.source = textfile_name(path), .line = 1}, dirname(folder),
                        buf_slice(&text), root);
    buf_free(&text);
    return failure;
}
