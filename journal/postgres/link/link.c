#include "journal/postgres/link/link.h"

#include <poll.h>
#include <stdio.h>
#include <time.h>

enum { MOST_VALUES = 16, GLANCE_MS = 50, BINARY = 1 };

static const pg_rows NO_ROWS;
static const pg_rows COMMIT_MARK;

int64_t pg_clock_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

bool pg_fail(pg_link *link, pg_fault fault, const char *format, ...)
{
    if (link->fault)
        return false;
    char text[2 * sizeof link->problem.message];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(text, sizeof text, format, args);
    va_end(args);
    link->fault = fault;
    return problem_set(&link->problem, "%.*s", (int)strcspn(text, "\n"), text);
}

bool pg_fail_as_libpq(pg_link *link)
{
    return pg_fail(link, FAULT_AWAY, "PostgreSQL cannot be reached: %s", PQerrorMessage(link->conn));
}

void *pg_need(pg_link *link, void *memory)
{
    if (!memory)
        pg_fail(link, FAULT_LASTING, "out of memory");
    return memory;
}

void pg_push(pg_link *link, buf *items, const void *item, size_t size)
{
    if (!buf_add(items, item, size))
        pg_need(link, NULL);
}

void pg_link_clear(pg_link *link)
{
    for (size_t i = 0; i < BUF_COUNT(&link->results, PGresult *); i++)
        PQclear(BUF_ITEMS(&link->results, PGresult *)[i]);
    buf_truncate(&link->results, 0);
    buf_truncate(&link->awaited, 0);
    arena_clear(&link->arena);
}

void pg_link_close(pg_link *link)
{
    pg_link_clear(link);
    PQfinish(link->conn);
    buf_free(&link->prepared);
    buf_free(&link->awaited);
    buf_free(&link->results);
    arena_free(&link->arena);
    *link = (pg_link){.host = link->host, link->watch};
}

static const pg_rows *await(pg_link *link, int sent, const pg_rows *rows)
{
    if (!sent)
        pg_fail_as_libpq(link);
    pg_push(link, &link->awaited, (const void *)&rows, sizeof rows);
    return rows ? rows : &NO_ROWS;
}

static pg_rows *new_rows(pg_link *link)
{
    return pg_need(link, ARENA_NEW(&link->arena, pg_rows));
}

static void prepare(pg_link *link, const char *sql, const Oid *types, size_t count, char name[24])
{
    size_t known = BUF_COUNT(&link->prepared, const char *);
    size_t index = 0;
    while (index < known && BUF_ITEMS(&link->prepared, const char *)[index] != sql)
        index++;
    (void)snprintf(name, 24, "p%zu", index);
    if (index < known)
        return;
    pg_push(link, &link->prepared, (const void *)&sql, sizeof sql);
    await(link, PQsendPrepare(link->conn, name, sql, (int)count, types), NULL);
}

const pg_rows *pg_send(pg_link *link, const char *sql, const pg_value *values, size_t count)
{
    Oid types[MOST_VALUES];
    const char *data[MOST_VALUES];
    int lengths[MOST_VALUES];
    int formats[MOST_VALUES];
    char name[24];
    INVARIANT(count <= MOST_VALUES);
    for (size_t i = 0; i < count; i++) {
        if (values[i].failed)
            pg_need(link, NULL);
        if (values[i].bytes.len > INT32_MAX / 2)
            pg_fail(link, FAULT_LASTING, "a value is larger than the 1 GiB that PostgreSQL takes");
        types[i] = values[i].type;
        data[i] = values[i].is_number ? values[i].number : values[i].bytes.data;
        lengths[i] = (int)(values[i].is_number ? sizeof values[i].number : values[i].bytes.len);
        formats[i] = BINARY;
    }
    if (link->fault)
        return &NO_ROWS;
    prepare(link, sql, count ? types : NULL, count, name);
    int sent = PQsendQueryPrepared(link->conn, name, (int)count, data, lengths, formats, BINARY);
    return await(link, sent, new_rows(link));
}

const pg_rows *pg_send_once(pg_link *link, const char *sql)
{
    if (link->fault)
        return &NO_ROWS;
    return await(link, PQsendQueryParams(link->conn, sql, 0, NULL, NULL, NULL, NULL, BINARY), new_rows(link));
}

void pg_begin(pg_link *link)
{
    pg_send(link, "BEGIN", NULL, 0);
}

void pg_begin_snapshot(pg_link *link)
{
    pg_send(link, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", NULL, 0);
}

void pg_commit(pg_link *link)
{
    if (link->fault)
        return;
    link->in_doubt = true;
    link->warned = false;
    await(link, PQsendQueryParams(link->conn, "COMMIT", 0, NULL, NULL, NULL, NULL, BINARY), &COMMIT_MARK);
}

void pg_rollback(pg_link *link)
{
    pg_send(link, "ROLLBACK", NULL, 0);
}

bool pg_wait(pg_link *link, short events, int64_t until_ms)
{
    struct pollfd socket = {PQsocket(link->conn), events};
    if (socket.fd < 0)
        return pg_fail_as_libpq(link);
    while (poll(&socket, 1, GLANCE_MS) <= 0) {
        if (pg_clock_ms() >= until_ms || link->watch.gives_up(link->watch.data)) {
            link->host++; /* the next connection begins with another */
            return pg_fail(link, FAULT_AWAY, "PostgreSQL at %s, port %s, does not answer", PQhost(link->conn),
                           PQport(link->conn));
        }
    }
    return true;
}

static bool is_among(const char *state, const char *const *prefixes)
{
    for (; *prefixes; prefixes++)
        if (strncmp(state, *prefixes, strlen(*prefixes)) == 0)
            return true;
    return false;
}

static pg_fault fault_of(const char *state)
{
    /* A deadlock or failure to serialize; a key that another has just inserted; a lock that was not had. */
    if (is_among(state, (const char *[]){"40", "23505", "55P03", NULL}))
        return FAULT_RACE;
    /* The connection; a shutdown; a server that is read-only; a transaction that sat idle. */
    if (is_among(state, (const char *[]){"08", "57", "25006", "25P03", NULL}))
        return FAULT_AWAY;
    return is_among(state, (const char *[]){"XX001", "XX002", NULL}) ? FAULT_DAMAGE : FAULT_LASTING;
}

static void fail_with(pg_link *link, const PGresult *result)
{
    const char *state = result ? PQresultErrorField(result, PG_DIAG_SQLSTATE) : NULL;
    if (state)
        pg_fail(link, fault_of(state), "PostgreSQL: %s", PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY));
    else
        pg_fail_as_libpq(link);
}

static PGresult *next_result(pg_link *link)
{
    for (;;) {
        int unsent = PQflush(link->conn);
        if (!PQisBusy(link->conn))
            return PQgetResult(link->conn);
        if (!pg_wait(link, unsent > 0 ? POLLIN | POLLOUT : POLLIN, pg_clock_ms() + link->watch.silence_ms))
            return NULL;
        if (!PQconsumeInput(link->conn) || unsent < 0) {
            pg_fail_as_libpq(link);
            return NULL;
        }
    }
}

static void receive(pg_link *link, const pg_rows *awaited)
{
    PGresult *result = next_result(link);
    ExecStatusType status = PQresultStatus(result);
    if (status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK)
        fail_with(link, result);
    else if (awaited && awaited != &COMMIT_MARK)
        pg_push(link, &link->results, (const void *)&result, sizeof result);
    if (link->fault || !awaited || awaited == &COMMIT_MARK)
        PQclear(result);
    else
        *(pg_rows *)awaited = (pg_rows){result, PQntuples(result)};
    if (!link->fault)
        PQclear(next_result(link)); /* the NULL that ends each statement's results */
}

bool pg_sync(pg_link *link)
{
    const pg_rows **awaited = BUF_ITEMS(&link->awaited, const pg_rows *);
    size_t count = BUF_COUNT(&link->awaited, const pg_rows *);
    bool reached_commit = false;
    if (link->fault || count == 0)
        return !link->fault;
    if (!PQpipelineSync(link->conn))
        return pg_fail_as_libpq(link);
    for (size_t i = 0; i < count && !link->fault; i++) {
        reached_commit |= awaited[i] == &COMMIT_MARK;
        receive(link, awaited[i]);
        if (link->fault && link->fault != FAULT_AWAY && !reached_commit && !link->results.failed)
            link->in_doubt = false; /* the server refused a statement, and skips the rest */
    }
    buf_truncate(&link->awaited, 0);
    PGresult *end = link->fault ? NULL : next_result(link);
    if (PQresultStatus(end) != PGRES_PIPELINE_SYNC)
        fail_with(link, end);
    PQclear(end);
    /* That is how a commit ends whose wait for a synchronous standby was cancelled. */
    if (link->in_doubt && link->warned)
        pg_fail(link, FAULT_RACE, "PostgreSQL did not confirm that a commit reached its standby");
    link->in_doubt &= link->fault != FAULT_NONE;
    return !link->fault;
}
