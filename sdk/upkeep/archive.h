/* The file that carries a family between stores: a line that names the format, items, and the BLAKE2b-256 of
 * all before it. An item is its length (8 bytes, big-endian) and its bytes. Each run, parents first, is
 *
 *   its fields, as a flat msgpack array; its detail;
 *   for each record: type and time, as such an array; its body;
 *   for each blob, parents first: its parent's id; its body. */
#pragma once

#include "engine/value/value.h"
#include "journal/store.h"

#define ARCHIVE_NAME "pawl export "
#define ARCHIVE_FIRST_LINE ARCHIVE_NAME "1\n"

/* A run is held as the command that brings it into a store. */
void archive_add_run(buf *file, arena *a, const store_command *run);
void archive_seal(buf *file);
/* Appends store_commands, which borrow from the file and the arena. The problem follows the file's name. */
bool archive_read(slice file, arena *a, buf *runs, problem *p);
