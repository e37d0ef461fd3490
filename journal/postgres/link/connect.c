/* Opening a link: finding the primary, and setting up the session. */
#include "journal/postgres/link/link.h"

#include <poll.h>

enum { OLDEST_SERVER = 140000, LEAST_IDLE_MS = 1000 };

/* Plans are made once, perhaps while the tables are empty, so the planner is left no choice but indexes.
 * A transaction that sits idle belongs to a frozen process, and must not keep its locks. */
static const char SET_UP[] =
    "SELECT set_config(name, value, false) FROM (VALUES"
    " ('search_path', quote_ident($1)), ('idle_in_transaction_session_timeout', $2::text),"
    " ('lock_timeout', $3::text), ('statement_timeout', '0'), ('idle_session_timeout', '0'),"
    " ('default_transaction_isolation', 'read committed'), ('client_min_messages', 'warning'),"
    " ('synchronous_commit', CASE WHEN current_setting('synchronous_commit') IN ('off', 'local') THEN 'on'"
    "  ELSE current_setting('synchronous_commit') END),"
    " ('plan_cache_mode', 'force_generic_plan'), ('jit', 'off'), ('max_parallel_workers_per_gather', '0'),"
    " ('enable_seqscan', 'off'), ('enable_bitmapscan', 'off'), ('enable_hashjoin', 'off'),"
    " ('enable_mergejoin', 'off'), ('enable_memoize', 'off')) AS settings(name, value)";

static void note_warning(void *link, const PGresult *notice)
{
    (void)notice;
    ((pg_link *)link)->warned = true;
}

/* libpq gives the SQLSTATE of a failed connection only within a verbose message, and a setting that it
 * does not accept has none. */
static bool is_refusal(const PGconn *conn)
{
    const char *message = PQerrorMessage(conn);
    return PQconnectionNeedsPassword(conn) || strncmp(message, "invalid ", strlen("invalid ")) == 0 ||
           strstr(message, ":  28P01: ") || strstr(message, ":  28000: ") || strstr(message, ":  3D000: ") ||
           strstr(message, ":  42501: ");
}

static bool reach(pg_link *link, const pg_address *address)
{
    int64_t until_ms = pg_clock_ms() + address->connect_ms;
    link->conn = pg_need(link, PQconnectStartParams(address->keywords, address->values[link->host], 0));
    if (!link->conn)
        return false;
    PQsetNoticeReceiver(link->conn, note_warning, link);
    PQsetErrorVerbosity(link->conn, PQERRORS_VERBOSE);
    PostgresPollingStatusType next =
        PQstatus(link->conn) == CONNECTION_BAD ? PGRES_POLLING_FAILED : PGRES_POLLING_WRITING;
    while (next == PGRES_POLLING_READING || next == PGRES_POLLING_WRITING) {
        if (!pg_wait(link, next == PGRES_POLLING_READING ? POLLIN : POLLOUT, until_ms))
            return false;
        next = PQconnectPoll(link->conn);
    }
    PQsetErrorVerbosity(link->conn, PQERRORS_DEFAULT);
    link->refused = next != PGRES_POLLING_OK && is_refusal(link->conn);
    if (next != PGRES_POLLING_OK || PQsetnonblocking(link->conn, 1) != 0 || !PQenterPipelineMode(link->conn))
        return pg_fail_as_libpq(link);
    return PQserverVersion(link->conn) >= OLDEST_SERVER ||
           pg_fail(link, FAULT_LASTING, "the server is older than PostgreSQL 14; upgrade it");
}

static bool set_up(pg_link *link, const pg_address *address)
{
    int64_t idle_ms = address->lease_ms / 2 > LEAST_IDLE_MS ? address->lease_ms / 2 : LEAST_IDLE_MS;
    PG_SEND(link, SET_UP, pg_text(address->schema), pg_int((uint64_t)idle_ms),
            pg_int((uint64_t)address->patience_ms / 3));
    return pg_sync(link);
}

bool pg_link_open(pg_link *link, const pg_address *address)
{
    size_t first = link->host;
    problem earlier = {0};
    bool refused = false;
    for (size_t tried = 1;; tried++) {
        link->host = (first + tried - 1) % address->host_count;
        if (reach(link, address) && set_up(link, address))
            return true;
        refused = link->refused |= refused;
        if (tried > 1) {
            problem last = link->problem;
            problem_set(&link->problem, "%s; %s", earlier.message, last.message);
        }
        if (tried == address->host_count || link->watch.gives_up(link->watch.data))
            return false;
        earlier = link->problem;
        pg_link_close(link);
    }
}
