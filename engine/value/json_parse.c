#include "engine/value/json.h"

#include "engine/value/json_scan.h"
#include "engine/value/node.h"
#include "engine/value/utf8.h"

#include <cJSON.h>
#include <pthread.h>
#include <string.h>

/* Every cJSON parse writes cJSON's global error position, and calls localeconv. */
static pthread_mutex_t cjson_globals = PTHREAD_MUTEX_INITIALIZER;

typedef struct {
    arena *arena;
    const slice *next_number;
} converter;

/* Turns hidden escapes into what they stand for, in place: each is longer than its bytes. */
static slice reveal(char *string)
{
    slice text = slice_of(string);
    if (!memchr(text.data, JSON_HIDDEN_ESCAPE, text.len))
        return text;
    size_t len = 0;
    for (size_t at = 0; at < text.len; at++) {
        if (string[at] != JSON_HIDDEN_ESCAPE) {
            string[len++] = string[at];
            continue;
        }
        len += utf8_encode((uint32_t)json_hex4(slice_from(text, at + 2)), string + len);
        at += 5;
    }
    return (slice){string, len};
}

static val convert(converter *c, cJSON *item);

static val convert_list(converter *c, cJSON *array)
{
    list_node *list = node_begin_list(c->arena, (size_t)cJSON_GetArraySize(array));
    if (!list)
        return val_out_of_memory();
    val *slot = list->items;
    for (cJSON *item = array->child; item; item = item->next, slot++)
        if (val_refused(*slot = convert(c, item)))
            return *slot;
    return node_end_list(c->arena, list);
}

static val convert_object(converter *c, cJSON *source)
{
    object_node *object = node_begin_object(c->arena, (size_t)cJSON_GetArraySize(source));
    if (!object)
        return val_out_of_memory();
    object_member *member = object->members;
    for (cJSON *item = source->child; item; item = item->next, member++) {
        member->key = reveal(item->string);
        member->key.data = arena_copy(c->arena, member->key.data, member->key.len);
        member->value = member->key.data ? convert(c, item) : val_out_of_memory();
        if (val_refused(member->value))
            return member->value;
    }
    return node_end_object(c->arena, object);
}

static val convert(converter *c, cJSON *item)
{
    if (cJSON_IsString(item))
        return node_string(c->arena, VAL_STR, reveal(item->valuestring));
    if (cJSON_IsNumber(item))
        return val_number(c->arena, *c->next_number++);
    if (cJSON_IsArray(item))
        return convert_list(c, item);
    if (cJSON_IsObject(item))
        return convert_object(c, item);
    return cJSON_IsBool(item) ? val_bool(cJSON_IsTrue(item)) : val_null();
}

static val parse_scanned(arena *a, const json_scanned *scanned)
{
    pthread_mutex_lock(&cjson_globals);
    cJSON *tree = cJSON_ParseWithLength(scanned->text.data, scanned->text.len + 1);
    pthread_mutex_unlock(&cjson_globals);
    if (!tree)
        return val_out_of_memory(); /* the scan has ruled out every other cause */
    val v = convert(&(converter){a, BUF_ITEMS(&scanned->numbers, slice)}, tree);
    cJSON_Delete(tree);
    return v;
}

val json_parse(arena *a, slice text)
{
    json_scanned scanned = {0};
    val v = json_scan(a, text, &scanned);
    if (!v)
        v = parse_scanned(a, &scanned);
    a->failed |= v == val_out_of_memory();
    buf_free(&scanned.text);
    buf_free(&scanned.numbers);
    return v;
}
