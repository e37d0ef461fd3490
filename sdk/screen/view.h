/* A text as the checks read it, and the way back to the bytes that it came from. Each character is changed
 * without regard to its neighbours, so a view is the same however its source was cut into pieces. */
#pragma once

#include "journal/base/buf.h"

/* Zeroed but for `folds`, it is empty. Its text is always UTF-8: other bytes become U+FFFD. */
typedef struct {
    bool folds;   /* drops invisible characters, and gives the others their plain form */
    bool changed; /* the text differs from the source */
    size_t read;  /* bytes of the source */
    buf text;
} text_view;

/* The same point in a view and in its source. Zeroed, it is the start; it only moves forward. */
typedef struct {
    size_t in_view, in_source;
} view_cursor;

/* Reads what `source` has gained, but for an unfinished character unless `last`. False if out of memory. */
bool view_extend(text_view *v, slice source, bool last);
/* Where in the source a stretch of the view starts, or ends. Both round outwards to whole characters. */
size_t view_start_in_source(const text_view *v, slice source, view_cursor *c, size_t offset);
size_t view_end_in_source(const text_view *v, slice source, view_cursor *c, size_t offset);
