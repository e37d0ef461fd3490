/* What the store's tests share: a fresh store for each test, and a short way to say each operation.
 * Everything that these return lasts until the end of the test. A helper that returns no store_result
 * asserts STORE_OK. */
#pragma once

#include "journal/store.h"
#include "tests/store/files.h"
#include "tests/unit/unit.h"

#include <sys/types.h>

typedef struct {
    store *store; /* the handle that the helpers use */
    const char *location;
    bool on_disk;
    const char *schema;  /* NULL unless the store is in PostgreSQL */
    const char *scratch; /* a folder, which holds the store if that is on disk */
    int64_t now_ms;
    arena arena;
    store_reader reader;
    store_op *last; /* the last operation that went through `apply` */
} fixture;

extern fixture fx;

int kit_begin(void **state);
int kit_end(void **state);
#define NO_STATE void **state __attribute__((unused)) // NOLINT(bugprone-macro-parentheses): a parameter
#define STORE_TEST(name) cmocka_unit_test_setup_teardown(name, kit_begin, kit_end)

/* The conformance suite is the programs that call the first of these. They use nothing but store.h, so a
 * new back end joins it by one row in kit.c. */
int run_on_every_backend(const struct CMUnitTest *tests, size_t count);
int run_on_tables(const struct CMUnitTest *tests, size_t count); /* the back ends of journal/runs */
int run_on_disk(const struct CMUnitTest *tests, size_t count);
int run_on_postgres(const struct CMUnitTest *tests, size_t count);
/* Runs statements in the store's schema as the superuser, and returns the rows, joined by spaces. */
const char *sql(const char *format, ...) PRINTF_LIKE(1, 2);

/* Handles. The kit closes those that are still open when the test ends. */
store *open_store(const char *location, const store_options *options);
store *another_owner(void);
void close_store(store *s);
store *become(store *s); /* makes the helpers use `s`, and returns the handle that they used */
void reopen(void);
const char *store_file(const char *name);
/* On disk and in PostgreSQL, this looks in every table. */
void assert_nothing_is_stored(void);

const char *text(const char *format, ...) PRINTF_LIKE(1, 2);
slice body(const char *string);
slice long_body(uint64_t seed, size_t len);
store_record *record(slice bytes);
store_blob blob(const store_blob *parent, slice bytes);

/* Operations, to be filled in further and then applied. */
store_op *submit_op(const store_command *commands, size_t count);
store_op *start_op(const char *id, const char *workflow, const char *parent);
store_op *rows_op(const row_change *changes, size_t count);
store_op *claim_op(store_claim claim);
store_op *commit_op(const char *id, run_status status); /* at the run's stored epoch and position */
store_op *append_op(const char *id, slice bytes);
store_op *purge_op(const char *id);
store_result apply(store_op *op);

void start(const char *id);
claimed_run *take(const char *id);
void start_and_take(const char *id);
void append(const char *id, slice bytes);
void leave(const char *id, run_status status, int64_t wake_ms);
void make_run(const char *id, const char *workflow, const char *parent, run_status status, int64_t wake_ms);
store_result send_message(const char *id, slice bytes);
store_result send_cancel(const char *id);
store_result change(row_change one);
const char *claim_ids(store_claim claim); /* joined by spaces, as are all lists of names */

run_info info(const char *id);
store_result find_run(const char *id);
store_record *read_all(const char *id, size_t expected_count);
store_result try_read(const char *id);
const char *list_ids(run_filter filter);
const char *ids_with_mail(void);
store_row row(const char *key); /* version 0 if there is none */
store_result try_blobs(const store_blob *head);
const char *verify(store_check *check); /* the places that it finds damaged, as "run:a row:b" */
bool hint_is_pending(store *s);
bool hint_comes(store *s); /* waits for it, if it has to cross a network */

/* Runs the function in a process of its own, which ends with status 0 when it returns. There, a failed
 * assertion aborts, and `fx.store` is NULL. */
pid_t spawn(void (*function)(void));
int wait_for(pid_t child); /* its exit status, or 128 and the signal */
void kill_child(pid_t child);
/* A child calls the first when it is ready, and its parent waits for that with the second. */
void tell_parent(uint64_t number);
uint64_t hear_child(void);

#define assert_ok(result) assert_int_equal(result, STORE_OK)
#define assert_applied(op) assert_string_equal(outcome_of(op), "ok")
#define assert_slice_equal(a, b) assert_true(slice_equal(a, b))
#define assert_digest_equal(a, b) assert_memory_equal((a).bytes, (b).bytes, sizeof(digest))
#define assert_says(message, part) assert_string_equal(part_of_line(message, part), part)
const char *outcome_of(store_op *op);
/* `part` if the message is one line that holds it; else the message. */
const char *part_of_line(const char *message, const char *part);
