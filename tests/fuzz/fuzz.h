/* Fuzz targets. Each takes any bytes, gives them to one of Pawl's parsers, and aborts if a property does not
 * hold. libfuzzer.c drives one with new inputs; test_inputs.c gives each the files in inputs/NAME. */
#pragma once

#include "engine/value/value.h"

/* A NUL follows `input`, and nothing that may be read follows that. */
typedef void fuzz_target(arena *a, slice input);

fuzz_target fuzz_agentfile, fuzz_archive, fuzz_audit, fuzz_batch, fuzz_cron, fuzz_glob, fuzz_json, fuzz_layer,
    fuzz_location, fuzz_manifest, fuzz_mcp, fuzz_pack, fuzz_reply, fuzz_retry_after, fuzz_schema, fuzz_screen,
    fuzz_sse, fuzz_store, fuzz_text, fuzz_tree, fuzz_url, fuzz_zone;

fuzz_target *fuzz_find(const char *name); /* NULL if there is none */
const char *fuzz_name(size_t index);      /* NULL past the last */
void fuzz_run(fuzz_target *target, slice input);

/* For the targets */

#define REQUIRE(condition) INVARIANT(condition)

/* Takes the first line, without its LF. A NUL follows the copy that it returns. */
slice take_line(arena *a, slice *input);
unsigned take_byte(slice *input); /* 0 at the end */
/* Takes a few bytes that describe one change to `bytes`, and makes it. A target whose format has checksums
 * starts from what Pawl writes today, so that it needs no samples and gets past them. */
void take_edit(slice *input, buf *bytes);

/* Alike in every way that can be stored, as val_equal is not. */
bool identical(arena *a, val one, val other);
/* If `v` is a failure, it has something to say. */
void require_explained(val v);

/* A folder that lasts until the program exits. Text files outside it cannot be read. */
const char *scratch_folder(void);
const char *scratch_file(arena *a, const char *name, slice content); /* returns its path */
