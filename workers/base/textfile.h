/* Reads a file that a person saved, as UTF-8. */
#pragma once

#include "engine/value/value.h"

/* Fills the empty `text`, which the caller frees either way. The path `-` is standard input. A byte-order
 * mark is dropped, and UTF-16 that has one is converted. Returns NULL, or a failure that names the file. */
val textfile_read(arena *a, const char *path, size_t max_bytes, buf *text);
/* What messages call the file. */
const char *textfile_name(const char *path);
/* Takes the first line off `text`, and returns it without its LF, CRLF or CR. */
slice textfile_next_line(slice *text);
/* How many lines have ended before that byte. */
size_t textfile_lines_before(slice text, size_t offset);
