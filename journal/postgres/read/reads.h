/* The reads of store.h. Each is one round trip, and sees one snapshot. */
#pragma once

#include "journal/postgres/handle/call.h"

/* reads.c: of one thing */
store_result pg_get_run(store *s, store_reader *r, const char *id, run_info *info);
store_result pg_read(store *s, store_reader *r, const char *id, uint64_t from, size_t limit,
                     store_record **records, size_t *count);
store_result pg_read_inbox(store *s, store_reader *r, const char *id, const inbox_entry **inbox,
                           size_t *count);
store_result pg_read_kept(store *s, store_reader *r, const char *id, store_blob **blobs, size_t *count);
store_result pg_read_blobs(store *s, store_reader *r, const digest *head, store_blob **blobs, size_t *count);
store_result pg_get_row(store *s, store_reader *r, const char *key, store_row *row);
store_result pg_get_seal(store *s, store_reader *r, const char **text);

/* lists.c */
store_result pg_list_runs(store *s, store_reader *r, const run_filter *filter, run_info **runs,
                          size_t *count);
store_result pg_list_rows(store *s, store_reader *r, const char *prefix, size_t limit, store_row **rows,
                          size_t *count);
store_result pg_dump_rows(store *s, store_reader *r, const char *after, size_t limit, row_change **rows,
                          size_t *count);
store_result pg_list_owners(store *s, store_reader *r, store_owner **owners, size_t *count);
store_result pg_list_mail(store *s, store_reader *r, const char ***runs, size_t *count);

/* After HEAD_COLUMNS. */
#define IS_OWNED ", owner > 0 AND (SELECT expires >= now() FROM owners o WHERE o.number = owner)"
