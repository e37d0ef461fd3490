#include "sdk/schema/type.h"

typedef struct {
    const char *name;
    val_kind kind;
} json_type;

static const json_type TYPES[] = {{"string", VAL_STR},  {"object", VAL_OBJECT}, {"integer", VAL_INT},
                                  {"number", VAL_REAL}, {"array", VAL_LIST},    {"boolean", VAL_BOOL},
                                  {"null", VAL_NULL}};

static const json_type *type_named(val name)
{
    for (size_t i = 0; i < COUNT_OF(TYPES); i++)
        if (val_is_str(name, TYPES[i].name))
            return &TYPES[i];
    return NULL;
}

const char *schema_type_phrase(val name)
{
    const json_type *type = type_named(name);
    return type ? val_kind_name(type->kind) : NULL;
}

bool schema_is_integer(val v)
{
    if (val_kind_of(v) != VAL_REAL)
        return val_kind_of(v) == VAL_INT;
    number_text room;
    decimal d = val_decimal(v, &room);
    return decimal_is_whole(&d);
}

bool schema_type_allows(val types, val v)
{
    if (val_kind_of(types) == VAL_LIST) {
        for (size_t i = 0; i < val_len(types); i++)
            if (schema_type_allows(val_at(types, i), v))
                return true;
        return false;
    }
    const json_type *type = type_named(types);
    if (!type)
        return !types;
    if (type->kind == VAL_INT)
        return schema_is_integer(v);
    return type->kind == VAL_REAL ? val_is_number(v) : val_kind_of(v) == type->kind;
}
