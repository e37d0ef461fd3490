/* Batch files: one JSON value a line. Blank lines are skipped, and a bad line spoils no other. */
#pragma once

#include "engine/value/value.h"

typedef struct {
    const char *name;
    buf text;
    slice rest;
    size_t number; /* of the line that lines_next gave last */
} lines;

/* NULL, or a failure about the whole file. Close it either way. `path` must outlive it. */
val lines_open(arena *a, const char *path, lines *file);
/* The next value, or a failure that starts with FILE:LINE; NULL at the end. `text` is the line itself, which
 * lasts until lines_close. */
val lines_next(arena *a, lines *file, slice *text);
void lines_close(lines *file);
