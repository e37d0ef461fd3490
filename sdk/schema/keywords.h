/* The keywords that a schema may use, and the form of each one's value. */
#pragma once

#include "engine/value/value.h"

typedef enum {
    FORM_NOTE, /* anything: it describes and does not constrain */
    FORM_ANY,
    FORM_BOOL,
    FORM_NUMBER,
    FORM_DIVISOR,
    FORM_COUNT,
    FORM_LIST,
    FORM_NAMES,
    FORM_NAMES_BY_NAME,
    FORM_TYPE,
    FORM_PATTERN,
    FORM_ID,
    FORM_REFERENCE,
    FORM_SCHEMA,
    FORM_SCHEMAS,
    FORM_SCHEMAS_BY_NAME,
    FORM_SCHEMAS_BY_PATTERN,
    FORM_REFUSED
} keyword_form;

typedef struct {
    const char *name;
    keyword_form form;
    bool in_place;       /* its schemas apply to the value itself, not to a member */
    const char *instead; /* for FORM_REFUSED: the next move */
} schema_keyword;

const schema_keyword *schema_keyword_named(slice name); /* NULL if unknown */
const char *schema_keyword_near(const char *name);      /* for "did you mean"; may be NULL */
