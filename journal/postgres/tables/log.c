#include "journal/postgres/tables/log.h"

enum { ENTRY_BYTES = 1 << 20 }; /* past which a commit's records go on in another row */
enum { SPAN, KEY, VALUE };

#define SPANS "unnest($1, $2, $3) WITH ORDINALITY AS u(r, a, l, span)"

static const char WRITE_RECORDS[] = "INSERT INTO entries SELECT unnest($1), unnest($2), unnest($3)";
static const char WRITE_COMMANDS[] = "INSERT INTO inbox SELECT unnest($1), unnest($2), unnest($3)";
static const char DELETE_COMMANDS[] =
    "DELETE FROM inbox WHERE ctid = ANY(ARRAY(SELECT place FROM " SPANS ", LATERAL (SELECT ctid AS place"
    " FROM inbox WHERE run = r AND number > a AND number <= l OFFSET 0) i))";
static const char ASK_RECORDS[] =
    "SELECT span, last, records FROM " SPANS ", LATERAL (SELECT last, records FROM entries"
    " WHERE run = r AND last > a AND last <= l OFFSET 0) e ORDER BY span, last";
static const char ASK_COMMANDS[] =
    "SELECT span, number, command FROM " SPANS ", LATERAL (SELECT number, command FROM inbox"
    " WHERE run = r AND number > a AND number <= l OFFSET 0) i ORDER BY span, number";
static const char ASK_RECORDS_OF[] =
    "WITH r AS (SELECT number FROM runs WHERE id = $1) SELECT 1, last, records FROM entries"
    " WHERE run = (TABLE r) AND last > $2 AND last <= coalesce("
    "  (SELECT last FROM entries WHERE run = (TABLE r) AND last >= $3 ORDER BY last LIMIT 1), $3)"
    " ORDER BY last";
static const char ASK_COMMANDS_OF[] = "SELECT 1, number, command FROM inbox"
                                      " WHERE run = (SELECT number FROM runs WHERE id = $1) ORDER BY number";

static uint64_t seed_of(char kind, uint64_t run, uint64_t key)
{
    return pg_seed(kind, (uint64_t[]){run, key}, 2);
}

/* Returns how many of the records it has added. */
static size_t add_entry(pg_table *table, uint64_t run, uint64_t after, const store_record *records,
                        size_t most)
{
    pg_list *values = &table->columns[VALUE];
    size_t count = 0;
    for (size_t bytes = 0; count < most && bytes < ENTRY_BYTES; count++)
        bytes += records[count].body.len + 1;
    size_t start = pg_begin_item(values);
    uint64_t time_ms = 0;
    pg_put_number(&values->bytes, count);
    for (size_t i = 0; i < count; i++) {
        pg_put_number(&values->bytes, records[i].type);
        pg_put_signed(&values->bytes, (int64_t)((uint64_t)records[i].time_ms - time_ms));
        pg_put_bytes(&values->bytes, records[i].body);
        time_ms = (uint64_t)records[i].time_ms;
    }
    pg_end_value(values, start, seed_of('e', run, after + count));
    pg_add_int(&table->columns[0], run);
    pg_add_int(&table->columns[KEY], after + count);
    pg_table_next(table);
    return count;
}

void pg_write_records(pg_link *link, const pg_span *spans, size_t count)
{
    pg_table table = {link, WRITE_RECORDS, "iib"};
    for (size_t i = 0; i < count; i++)
        for (uint64_t at = spans[i].after; at < spans[i].last;)
            at += add_entry(&table, spans[i].run, at, spans[i].records + (at - spans[i].after),
                            (size_t)(spans[i].last - at));
    pg_table_end(&table);
}

void pg_write_commands(pg_link *link, const pg_span *spans, size_t count)
{
    pg_table table = {link, WRITE_COMMANDS, "iib"};
    pg_list *values = &table.columns[VALUE];
    for (size_t i = 0; i < count; i++) {
        size_t start = pg_begin_item(values);
        pg_put_number(&values->bytes, spans[i].command.type);
        pg_put_signed(&values->bytes, spans[i].command.time_ms);
        pg_put_bytes(&values->bytes, spans[i].command.body);
        pg_end_value(values, start, seed_of('c', spans[i].run, spans[i].last));
        pg_add_int(&table.columns[0], spans[i].run);
        pg_add_int(&table.columns[KEY], spans[i].last);
        pg_table_next(&table);
    }
    pg_table_end(&table);
}

static pg_stream send_spans(pg_link *link, const char *sql, const pg_span *spans, size_t count)
{
    static const pg_rows none;
    pg_list columns[3] = {0};
    bool any = false;
    for (size_t i = 0; i < count; i++) {
        pg_add_int(&columns[0], spans[i].run);
        pg_add_int(&columns[1], spans[i].after);
        pg_add_int(&columns[2], spans[i].last);
        any |= spans[i].after < spans[i].last;
    }
    pg_stream stream = {
        any ? PG_SEND(link, sql, pg_ints(&columns[0]), pg_ints(&columns[1]), pg_ints(&columns[2])) : &none};
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        buf_free(&columns[i].bytes);
    return stream;
}

void pg_delete_commands(pg_link *link, const pg_span *spans, size_t count)
{
    send_spans(link, DELETE_COMMANDS, spans, count);
}

pg_stream pg_ask_records(pg_link *link, const pg_span *spans, size_t count)
{
    return send_spans(link, ASK_RECORDS, spans, count);
}

pg_stream pg_ask_commands(pg_link *link, const pg_span *spans, size_t count)
{
    return send_spans(link, ASK_COMMANDS, spans, count);
}

pg_stream pg_ask_records_of(pg_link *link, slice id, uint64_t after, uint64_t last)
{
    return (pg_stream){PG_SEND(link, ASK_RECORDS_OF, pg_bytes(id), pg_int(after), pg_int(last))};
}

pg_stream pg_ask_commands_of(pg_link *link, slice id)
{
    return (pg_stream){PG_SEND(link, ASK_COMMANDS_OF, pg_bytes(id))};
}

/* Moves past the next span's rows, and returns the first of them. */
static int next_span(pg_stream *from)
{
    int first = from->at;
    from->taken++;
    while (from->at < from->rows->count && pg_get_int(from->rows, from->at, SPAN) == from->taken)
        from->at++;
    return first;
}

/* Copies the entry's records that come next in the span, of which it has `*have` so far. */
static bool take_entry(pg_fields *f, uint64_t last, pg_span span, arena *a, store_record *records,
                       uint64_t *have)
{
    uint64_t time_ms = 0;
    for (uint64_t number = last - pg_take_number(f) + 1; number <= last && f->whole; number++) {
        uint8_t type = (uint8_t)pg_take_number(f);
        time_ms += (uint64_t)pg_take_signed(f);
        slice body = pg_take_bytes(f);
        if (number == span.after + *have + 1 && number <= span.last)
            records[(*have)++] = (store_record){type, (int64_t)time_ms, pg_copy(a, body)};
    }
    return f->whole;
}

static bool matches_chain(const pg_head *head, const store_record *records)
{
    digest chain = hash_digest(&head->id, 1);
    for (uint64_t i = 0; i < head->position; i++)
        chain = store_chain(&chain, &records[i]);
    return slice_equal(digest_slice(&chain), digest_slice(&head->chain));
}

store_result pg_take_records(pg_stream *from, const pg_head *head, pg_span span, store_reader *r,
                             store_record **records)
{
    int row = next_span(from);
    uint64_t have = 0;
    if (span.after >= span.last)
        return STORE_OK;
    store_record *found = arena_array(r->arena, (size_t)(span.last - span.after), sizeof *found);
    for (; found && row < from->at; row++) {
        uint64_t last = pg_get_int(from->rows, row, KEY);
        pg_fields f = pg_open_value(pg_get_bytes(from->rows, row, VALUE), seed_of('e', head->number, last));
        if (!take_entry(&f, last, span, r->arena, found, &have))
            return pg_damaged(&r->problem, "run", head->id, "its records fail their checksum");
    }
    if (pg_copied(r) != STORE_OK || !found)
        return STORE_FAILED;
    if (have != span.last - span.after)
        return pg_damaged(&r->problem, "run", head->id, "some of its records are missing");
    if (have == head->position && !matches_chain(head, found))
        return pg_damaged(&r->problem, "run", head->id, "its records do not match their hash chain");
    *records = found;
    return STORE_OK;
}

store_result pg_take_commands(pg_stream *from, const pg_head *head, pg_span span, store_reader *r,
                              const inbox_entry **commands)
{
    int first = next_span(from);
    if (span.after >= span.last)
        return STORE_OK;
    if ((uint64_t)(from->at - first) != span.last - span.after)
        return pg_damaged(&r->problem, "run", head->id, "a command that was sent to it is missing");
    inbox_entry *found = arena_array(r->arena, (size_t)(from->at - first), sizeof *found);
    for (int i = 0; found && first + i < from->at; i++) {
        pg_fields f = pg_open_value(pg_get_bytes(from->rows, first + i, VALUE),
                                    seed_of('c', head->number, span.after + 1 + (uint64_t)i));
        found[i].type = (command_type)pg_take_number(&f);
        found[i].time_ms = pg_take_signed(&f);
        found[i].body = pg_copy(r->arena, pg_take_bytes(&f));
        if (!f.whole)
            return pg_damaged(&r->problem, "run", head->id, "a command to it fails its checksum");
    }
    *commands = found;
    return pg_copied(r);
}

pg_span pg_records_from(const pg_head *head, uint64_t first)
{
    return (pg_span){head->number, first <= head->position ? first - 1 : head->position, head->position};
}

pg_span pg_unread_commands(const pg_head *head)
{
    return (pg_span){head->number, head->inbox_read, head->inbox_written};
}
