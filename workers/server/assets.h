/* The files that the build puts into the program: openapi.yaml, and the console as console/PATH. */
#pragma once

#include "engine/value/value.h"

typedef struct {
    const char *path;
    const char *type;
    slice content;
} asset;

extern const asset ASSETS[]; /* ends with a NULL path; embed.cmake writes it */

const asset *asset_find(const char *path); /* NULL if there is none */
val asset_description(arena *a);           /* openapi.yaml as a value, or a failure */
