#include "journal/postgres/read/reads.h"
#include "journal/postgres/tables/head.h"
#include "journal/postgres/tables/row.h"

/* Each list of runs takes the statuses, the limit, the cursor, the root, and the first and last id. */
#define RUNS "SELECT " HEAD_COLUMNS IS_OWNED " FROM runs WHERE "
#define WITH_STATUS " AND $1 >> status & 1 = 1"
#define BY_STATUS(past, order) \
    "SELECT h.* FROM (SELECT s FROM generate_series(0, 15) s WHERE $1 >> s & 1 = 1) wanted, LATERAL (" RUNS \
    "status = s AND number " past " $3 ORDER BY " order " LIMIT $2) h ORDER BY " order " LIMIT $2"
#define BY_FAMILY(past, order) \
    "(" RUNS "id = $4 AND parent = '' AND number + 0 " past " $3" WITH_STATUS ") UNION ALL (" RUNS \
    "root = $4 AND parent <> '' AND number " past " $3" WITH_STATUS " ORDER BY " order " LIMIT $2)" \
    " ORDER BY " order " LIMIT $2"

static const char *const IN_ORDER[2][2] = {{BY_STATUS(">", "number"), BY_STATUS("<", "number DESC")},
                                           {BY_FAMILY(">", "number"), BY_FAMILY("<", "number DESC")}};
static const char BY_PREFIX[] =
    RUNS "id BETWEEN $5 AND $6 AND ($4 = '' OR root = $4)" WITH_STATUS " ORDER BY id LIMIT $2";
static const char ROWS[] =
    "SELECT " ROW_COLUMNS " FROM shared_rows WHERE key BETWEEN $1 AND $2 ORDER BY key LIMIT $3";
static const char DUMP[] = "SELECT " ROW_COLUMNS ", (SELECT id FROM runs WHERE purge_with > 0"
                           " AND status = ANY(" ALL_STATUSES ") AND number = purge_with LIMIT 1)"
                           " FROM shared_rows WHERE key > $1 ORDER BY key LIMIT $2";
static const char OWNERS[] = "SELECT number, host, pid, (extract(epoch FROM since) * 1000)::int8,"
                             " (extract(epoch FROM seen) * 1000)::int8"
                             " FROM owners WHERE expires >= now() ORDER BY number";

typedef struct {
    const char *sql;
    const pg_value *values;
    size_t value_count;
    size_t item_bytes;
    /* An item that is STORE_DAMAGED is left out. */
    store_result (*take)(const pg_rows *rows, int row, store_reader *r, void *item);
} listing;

static store_result take_all(const listing *how, const pg_rows *rows, store_reader *r, void **items,
                             size_t *count)
{
    char *found = arena_array(r->arena, (size_t)rows->count, how->item_bytes);
    size_t whole = 0;
    for (int i = 0; found && i < rows->count; i++)
        whole += how->take(rows, i, r, found + whole * how->item_bytes) == STORE_OK;
    if (pg_copied(r) != STORE_OK)
        return STORE_FAILED;
    *items = found;
    *count = whole;
    return whole == (size_t)rows->count ? STORE_OK : STORE_DAMAGED;
}

static store_result list(store *s, store_reader *r, const listing *how, void *items, size_t *count)
{
    store_result result = STORE_FAILED;
    void *found = NULL;
    pg_call call = pg_call_begin((pg_store *)s, CALL_READ);
    while (pg_attempt(&call)) {
        const pg_rows *rows = pg_send(call.link, how->sql, how->values, how->value_count);
        if (pg_sync(call.link))
            result = take_all(how, rows, r, &found, count);
    }
    memcpy(items, (const void *)&found, sizeof found);
    return pg_call_result(&call, result, &r->problem);
}

/* The last of all names with this prefix. */
static pg_value last_with(const char *prefix, char room[STORE_ROW_KEY_BYTES])
{
    memset(room, 0xFF, STORE_ROW_KEY_BYTES);
    memcpy(room, prefix, strnlen(prefix, STORE_ROW_KEY_BYTES));
    return pg_bytes((slice){room, STORE_ROW_KEY_BYTES});
}

static store_result take_run(const pg_rows *rows, int row, store_reader *r, void *item)
{
    problem why;
    pg_head head = pg_head_of(rows, row);
    const char *damage = pg_head_check(&head, true, &why) == STORE_OK ? NULL : why.message;
    *(run_info *)item = pg_head_describe(&head, pg_get_int(rows, row, HEAD_COLUMN_COUNT), damage, r->arena);
    return STORE_OK;
}

store_result pg_list_runs(store *s, store_reader *r, const run_filter *filter, run_info **runs, size_t *count)
{
    char room[STORE_ROW_KEY_BYTES];
    const char *prefix = filter->id_prefix ? filter->id_prefix : "";
    bool from_end = filter->after > INT64_MAX || (filter->newest_first && filter->after == 0);
    const pg_value values[] = {pg_int(filter->statuses ? filter->statuses : RUN_BIT(RUN_STATUS_COUNT) - 1),
                               pg_limit(filter->limit),
                               pg_int(from_end ? INT64_MAX : filter->after),
                               pg_bytes(slice_of(filter->root ? filter->root : "")),
                               pg_bytes(slice_of(prefix)),
                               last_with(prefix, room)};
    const char *sql = filter->id_prefix ? BY_PREFIX : IN_ORDER[filter->root != NULL][filter->newest_first];
    return list(s, r, &(listing){sql, values, COUNT_OF(values), sizeof **runs, take_run}, (void *)runs,
                count);
}

static store_result take_row(const pg_rows *rows, int row, store_reader *r, void *item)
{
    pg_row found = pg_row_of(rows, row);
    return pg_row_describe(&found, r, item);
}

store_result pg_list_rows(store *s, store_reader *r, const char *prefix, size_t limit, store_row **rows,
                          size_t *count)
{
    char room[STORE_ROW_KEY_BYTES];
    const pg_value values[] = {pg_bytes(slice_of(prefix)), last_with(prefix, room), pg_limit(limit)};
    return list(s, r, &(listing){ROWS, values, COUNT_OF(values), sizeof **rows, take_row}, (void *)rows,
                count);
}

static store_result take_change(const pg_rows *rows, int row, store_reader *r, void *item)
{
    row_change *change = item;
    slice run = pg_get_bytes(rows, row, ROW_COLUMN_COUNT);
    *change = (row_change){ROW_CREATE, .purge_with = run.data ? pg_copy(r->arena, run).data : NULL};
    return take_row(rows, row, r, &change->row);
}

store_result pg_dump_rows(store *s, store_reader *r, const char *after, size_t limit, row_change **rows,
                          size_t *count)
{
    const pg_value values[] = {pg_bytes(slice_of(after)), pg_limit(limit)};
    return list(s, r, &(listing){DUMP, values, COUNT_OF(values), sizeof **rows, take_change}, (void *)rows,
                count);
}

static store_result take_owner(const pg_rows *rows, int row, store_reader *r, void *item)
{
    *(store_owner *)item =
        (store_owner){pg_get_int(rows, row, 0), pg_copy(r->arena, pg_get_bytes(rows, row, 1)).data,
                      (int64_t)pg_get_int(rows, row, 2), (int64_t)pg_get_int(rows, row, 3),
                      (int64_t)pg_get_int(rows, row, 4)};
    return STORE_OK;
}

store_result pg_list_owners(store *s, store_reader *r, store_owner **owners, size_t *count)
{
    return list(s, r, &(listing){OWNERS, NULL, 0, sizeof **owners, take_owner}, (void *)owners, count);
}

static store_result take_id(const pg_rows *rows, int row, store_reader *r, void *item)
{
    *(const char **)item = pg_copy(r->arena, pg_get_bytes(rows, row, 0)).data;
    return STORE_OK;
}

store_result pg_list_mail(store *s, store_reader *r, const char ***runs, size_t *count)
{
    uint64_t owner = pg_stand((pg_store *)s).owner;
    const pg_value value = pg_int(owner);
    const listing how = {"SELECT id FROM runs WHERE mail AND owner = $1", &value, 1, sizeof **runs, take_id};
    return owner ? list(s, r, &how, (void *)runs, count) : STORE_OK;
}
