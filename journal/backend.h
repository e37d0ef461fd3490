/* What a back end gives to store.c, which checks each operation's arguments and then dispatches here.
 * A back end's handle begins with a `struct store`. */
#pragma once

#include "journal/store.h"

#define STORE_ROW_KEY_BYTES 480

/* As the functions of the same names in store.h. */
typedef struct {
    /* An operation that arrives with STORE_FAILED has bad arguments, and is to be left alone. */
    void (*write)(store *s, store_op *const *ops, size_t count, int64_t now_ms);
    store_result (*get_run)(store *s, store_reader *r, const char *id, run_info *info);
    store_result (*list_runs)(store *s, store_reader *r, const run_filter *filter, run_info **runs,
                              size_t *count);
    store_result (*read)(store *s, store_reader *r, const char *id, uint64_t from, size_t limit,
                         store_record **records, size_t *count);
    store_result (*list_rows)(store *s, store_reader *r, const char *prefix, size_t limit, store_row **rows,
                              size_t *count);
    store_result (*get_row)(store *s, store_reader *r, const char *key, store_row *row);
    store_result (*read_blobs)(store *s, store_reader *r, const digest *head, store_blob **blobs,
                               size_t *count);
    store_result (*read_kept)(store *s, store_reader *r, const char *id, store_blob **blobs, size_t *count);
    store_result (*read_inbox)(store *s, store_reader *r, const char *id, const inbox_entry **inbox,
                               size_t *count);
    store_result (*dump_rows)(store *s, store_reader *r, const char *after, size_t limit, row_change **rows,
                              size_t *count);
    store_result (*set_seal)(store *s, const char *from, const char *to, problem *p);
    store_result (*get_seal)(store *s, store_reader *r, const char **text);
    store_result (*list_owners)(store *s, store_reader *r, store_owner **owners, size_t *count);
    store_standing (*stand)(store *s);
    store_result (*renew)(store *s, store_reader *r, const char ***runs, size_t *count);
    store_result (*verify)(store *s, store_check *check, problem *p);
    bool (*backup)(store *s, const char *folder, problem *p);
    int (*hint_fd)(store *s);
    void (*clear_hint)(store *s);
    store *(*open_again)(store *s, problem *p);
    void (*close)(store *s);
} store_backend;

struct store {
    const store_backend *backend;
};

/* Whether the operation is well formed, whatever the store holds. */
bool op_check_arguments(const store_op *op, problem *p);
void op_clear_results(store_op *op);
/* Clears the results, and keeps a copy of `why` if there is one. */
void op_refuse(store_op *op, store_result result, const char *why);
