/* The one way that the command line writes. Whatever text a pen is given, control characters come out as
 * escapes such as \u001b, so only the pen's own colours ever reach a terminal.
 * A pen gathers a line and writes it whole. One thread uses a pen at a time; several may share a file. */
#pragma once

#include "engine/value/value.h"

#include <stdio.h>

typedef enum { INK_PLAIN, INK_DIM, INK_BOLD, INK_GOOD, INK_WARN, INK_BAD, INK_COMMAND } ink;

typedef struct {
    FILE *file;
    bool terminal;
    bool colour;
    bool lost;     /* some output could not be written */
    size_t column; /* where the next character lands */
    buf line;
} pen;

pen pen_open(FILE *file);
/* Flushes and frees. False if any output was lost. */
bool pen_close(pen *p);
/* Columns in a line: the terminal's, or a readable number for a file. */
size_t pen_width(const pen *p);
/* The columns that `text` takes when it is written on one line. */
size_t pen_measure(slice text);

/* These stay on one line: a line break in the text is written as \n. */
void pen_put(pen *p, ink tone, const char *format, ...) PRINTF_LIKE(3, 4);
void pen_fit(pen *p, ink tone, slice text, size_t width); /* ends in "..." if it was cut to `width` */
void pen_pad(pen *p, size_t column);
void pen_end(pen *p);
void pen_line(pen *p, ink tone, const char *format, ...) PRINTF_LIKE(3, 4); /* pen_put, then pen_end */

/* Keeps line breaks and tabs, and starts each line at `indent`. */
void pen_block(pen *p, ink tone, slice text, size_t indent);
/* A string as a block and anything else as JSON, which is indented if one line is too short for it. */
void pen_value(pen *p, val v, size_t indent);
/* JSON and a line break. Escapes keep its meaning, so a program reads back exactly `v`. */
void pen_json(pen *p, val v);
void pen_json_line(pen *p, val v); /* on one line, on a terminal too */
/* An array too large to be one value: its items in turn, then its end. */
void pen_json_item(pen *p, val v, size_t index);
void pen_json_end(pen *p, size_t count);
void pen_json_items(pen *p, val items, size_t count); /* the first of a list, in that way */
/* Writes an object that has members, then one more key. Its value and the closing brace are the caller's. */
void pen_json_begin(pen *p, val object, const char *key);
/* A run's output. This alone leaves a string unescaped, where it goes to a file or a pipe. */
void pen_result(pen *p, val v);
/* Ends the line if it has been started. */
void pen_finish_line(pen *p);
/* Shows a line that is not finished, such as a question. */
void pen_flush(pen *p);
/* On a terminal, wipes the line that the cursor is on. */
void pen_erase(pen *p);
