#include "sdk/schema/keywords.h"

#include "sdk/value/text.h"

#include <string.h>

static const char USE_POINTER[] = "refer to schemas by pointer, as in \"$ref\": \"#/$defs/name\"";

static const schema_keyword KEYWORDS[] = {
    {"type", FORM_TYPE},
    {"enum", FORM_LIST},
    {"const", FORM_ANY},

    {"properties", FORM_SCHEMAS_BY_NAME},
    {"required", FORM_NAMES},
    {"additionalProperties", FORM_SCHEMA},
    {"patternProperties", FORM_SCHEMAS_BY_PATTERN},
    {"propertyNames", FORM_SCHEMA},
    {"minProperties", FORM_COUNT},
    {"maxProperties", FORM_COUNT},
    {"dependentRequired", FORM_NAMES_BY_NAME},
    {"dependentSchemas", FORM_SCHEMAS_BY_NAME, true},

    {"items", FORM_SCHEMA},
    {"prefixItems", FORM_SCHEMAS},
    {"minItems", FORM_COUNT},
    {"maxItems", FORM_COUNT},
    {"uniqueItems", FORM_BOOL},
    {"contains", FORM_SCHEMA},
    {"minContains", FORM_COUNT},
    {"maxContains", FORM_COUNT},

    {"minLength", FORM_COUNT},
    {"maxLength", FORM_COUNT},
    {"pattern", FORM_PATTERN},

    {"minimum", FORM_NUMBER},
    {"maximum", FORM_NUMBER},
    {"exclusiveMinimum", FORM_NUMBER},
    {"exclusiveMaximum", FORM_NUMBER},
    {"multipleOf", FORM_DIVISOR},

    {"allOf", FORM_SCHEMAS, true},
    {"anyOf", FORM_SCHEMAS, true},
    {"oneOf", FORM_SCHEMAS, true},
    {"not", FORM_SCHEMA, true},
    {"if", FORM_SCHEMA, true},
    {"then", FORM_SCHEMA, true},
    {"else", FORM_SCHEMA, true},

    {"$ref", FORM_REFERENCE, true},
    {"$defs", FORM_SCHEMAS_BY_NAME},
    {"definitions", FORM_SCHEMAS_BY_NAME},
    {"$id", FORM_ID},

    {"description", FORM_NOTE},
    {"title", FORM_NOTE},
    {"default", FORM_NOTE},
    {"examples", FORM_NOTE},
    {"example", FORM_NOTE},
    {"format", FORM_NOTE},
    {"deprecated", FORM_NOTE},
    {"readOnly", FORM_NOTE},
    {"writeOnly", FORM_NOTE},
    {"contentEncoding", FORM_NOTE},
    {"contentMediaType", FORM_NOTE},
    {"contentSchema", FORM_NOTE},
    {"discriminator", FORM_NOTE},
    {"$schema", FORM_NOTE},
    {"$comment", FORM_NOTE},

    {"$anchor", FORM_REFUSED, .instead = USE_POINTER},
    {"$dynamicAnchor", FORM_REFUSED, .instead = USE_POINTER},
    {"$dynamicRef", FORM_REFUSED, .instead = USE_POINTER},
    {"unevaluatedProperties", FORM_REFUSED, .instead = "use \"additionalProperties\""},
    {"unevaluatedItems", FORM_REFUSED, .instead = "use \"items\""},
    {"additionalItems", FORM_REFUSED, .instead = "use \"prefixItems\" and \"items\""},
    {"dependencies", FORM_REFUSED, .instead = "use \"dependentRequired\" or \"dependentSchemas\""},
    {"nullable", FORM_REFUSED, .instead = "add \"null\" to a list in \"type\""},
};

const schema_keyword *schema_keyword_named(slice name)
{
    static const schema_keyword extension = {"x-", FORM_NOTE};
    for (size_t i = 0; i < COUNT_OF(KEYWORDS); i++)
        if (slice_equal(name, slice_of(KEYWORDS[i].name)))
            return &KEYWORDS[i];
    return slice_starts_with(name, "x-") ? &extension : NULL;
}

const char *schema_keyword_near(const char *name)
{
    const char *names[COUNT_OF(KEYWORDS)];
    for (size_t i = 0; i < COUNT_OF(KEYWORDS); i++)
        names[i] = KEYWORDS[i].form == FORM_REFUSED ? NULL : KEYWORDS[i].name;
    return text_nearest(name, names, COUNT_OF(names));
}
