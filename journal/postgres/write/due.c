/* The statements that find and lock the runs that a claim may take. Queued runs and timers lie in a lane
 * for their workflow and one for their root, and only the front of each lane is read. */
#include "journal/postgres/write/batch.h"

enum { FEW_ROOTS = 32 };

/* Every statement takes the workflows, the roots, the limit, the time and the statuses. */
#define OF_WORKFLOWS " AND ($1 IS NULL OR workflow = ANY($1))"
#define OF_ROOTS " AND ($2 IS NULL OR root = ANY($2))"
#define OLDEST_OF(lanes, runs) \
    " SELECT h.* FROM " lanes ", LATERAL (SELECT " HEAD_COLUMNS " FROM runs WHERE " runs \
    " LIMIT $3 FOR UPDATE SKIP LOCKED) h ORDER BY number LIMIT $3"
/* If the claim names no workflows, this hops through the index from one to the next. */
#define WITH_WORKFLOWS \
    "WITH RECURSIVE seen(w) AS (SELECT ''::bytea WHERE $1 IS NULL UNION ALL SELECT (SELECT workflow" \
    " FROM runs WHERE workflow > w AND due_ms >= 0 ORDER BY workflow LIMIT 1) FROM seen WHERE w IS NOT " \
    "NULL)," \
    " lanes(lane) AS (TABLE seen UNION SELECT unnest($1))"
#define WITH_ROOTS "WITH lanes(lane) AS (SELECT DISTINCT unnest($2))"
#define FIRST_TIMERS(in_lane) \
    " SELECT min((SELECT due_ms FROM runs WHERE " in_lane " AND due_ms > 0 ORDER BY due_ms LIMIT 1))," \
    " min((SELECT due_ms FROM runs WHERE " in_lane " AND due_ms > 0 AND due_ms > $4" \
    " ORDER BY due_ms LIMIT 1)) FROM lanes"

static const char BY_WORKFLOW[] = WITH_WORKFLOWS OLDEST_OF(
    "lanes, (VALUES (0, 0), (1, $4)) t(low, high)",
    "workflow = lane AND due_ms >= 0 AND due_ms BETWEEN low AND high ORDER BY due_ms, number");
static const char BY_ROOT[] =
    WITH_ROOTS OLDEST_OF("lanes", "root = lane AND due_ms >= 0 AND due_ms <= greatest($4, 0)" OF_WORKFLOWS
                                  " ORDER BY due_ms, number");
/* It reads the gaps between the numbers of the living, and so none of their runs. */
static const char ABANDONED[] = OLDEST_OF(
    "(SELECT lag(high, 1, 0::int8) OVER (ORDER BY high) AS low, high FROM (SELECT number FROM owners"
    " WHERE expires >= now() UNION ALL SELECT 9223372036854775807) l(high)) gaps",
    "owner > 0 AND owner > low AND owner < high" OF_WORKFLOWS OF_ROOTS " ORDER BY number + 0");
static const char BY_STATUS[] =
    OLDEST_OF("(SELECT s FROM generate_series(0, 15) s WHERE $5 >> s & 1 = 1) wanted",
              "status = s" OF_WORKFLOWS OF_ROOTS " ORDER BY number");
static const char TIMERS_BY_WORKFLOW[] = WITH_WORKFLOWS FIRST_TIMERS("workflow = lane");
static const char TIMERS_BY_ROOT[] = WITH_ROOTS FIRST_TIMERS("root = lane" OF_WORKFLOWS);

/* With many roots the next timer may be another family's: to wake early is cheaper than to be exact. */
void pg_ask_due(pg_batch *b, const store_claim *claim, const pg_rows *found[PG_DUE_QUERIES])
{
    pg_list workflows = {0};
    pg_list roots = {0};
    const pg_value values[] = {pg_names(&workflows, claim->workflows, claim->workflow_count),
                               pg_names(&roots, claim->roots, claim->root_count), pg_limit(claim->limit),
                               pg_int((uint64_t)b->now_ms), pg_int(claim->also_statuses)};
    const char *queries[PG_DUE_QUERIES] = {ABANDONED, claim->roots ? BY_ROOT : BY_WORKFLOW,
                                           claim->also_statuses ? BY_STATUS : NULL};
    for (size_t i = 0; i < PG_DUE_QUERIES && queries[i] && claim->limit > 0; i++)
        found[i] = pg_send(b->link, queries[i], values, COUNT_OF(values));
    bool has_few_roots = claim->roots && claim->root_count <= FEW_ROOTS;
    b->stage.wakes =
        pg_send(b->link, has_few_roots ? TIMERS_BY_ROOT : TIMERS_BY_WORKFLOW, values, COUNT_OF(values));
    buf_free(&workflows.bytes);
    buf_free(&roots.bytes);
}
