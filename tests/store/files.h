/* Scratch folders, and files as raw bytes. Any failure here ends the program. */
#pragma once

#include "journal/base/arena.h"

#include <stdint.h>

/* Results are in the arena. */
const char *make_scratch_folder(arena *a); /* under $TMPDIR, or /tmp */
const char *path_in(arena *a, const char *folder, const char *name);
slice read_file(arena *a, const char *path);

void write_file(const char *path, slice bytes);
void patch_file(const char *path, size_t offset, slice bytes);
size_t file_bytes(const char *path);
void remove_tree(const char *path);

/* The next of a sequence that the first *state decides. */
uint64_t next_random(uint64_t *state);
/* A flat msgpack array of one string: `len` letters that the seed decides. */
slice random_body(arena *a, uint64_t seed, size_t len);
slice body_of_string(arena *a, slice string);
