/* Reading blobs. A blob needs no checksum, since its id is its hash. */
#pragma once

#include "journal/postgres/link/link.h"
#include "journal/postgres/tables/codec.h"

/* Both ask for the ancestors too. */
const pg_rows *pg_ask_blobs(pg_link *link, const digest *head);
const pg_rows *pg_ask_kept_blobs(pg_link *link, slice run_id);
/* Each once, and after its parent. STORE_NOT_FOUND, with no problem, if the only one is missing. */
store_result pg_take_blobs(const pg_rows *rows, store_reader *r, store_blob **blobs, size_t *count);
store_result pg_take_kept_blobs(const pg_rows *rows, slice run_id, store_reader *r, store_blob **blobs,
                                size_t *count);

/* Of a row that begins with id, parent and body. False if it is damaged. */
bool pg_blob_of(const pg_rows *rows, int row, store_blob *blob);
