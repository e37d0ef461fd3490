#include "journal/postgres/tables/row.h"

#include "journal/postgres/link/columns.h"

enum { KEY, PURGE_WITH, PIN, VALUE, PLACE };

static const char UPDATE[] = "UPDATE shared_rows r SET purge_with = run, pin = u.pin, value = u.value"
                             " FROM (SELECT unnest($1), unnest($2), unnest($3), unnest($4))"
                             " AS u(place, run, pin, value) WHERE r.ctid = place";
static const char DELETE[] = "DELETE FROM shared_rows WHERE ctid = ANY($1)";

static uint64_t seed_of(slice key, uint64_t purge_with, slice pin)
{
    return pg_seed('r', (uint64_t[]){hash_checksum(key, 0), purge_with, hash_checksum(pin, 0)}, 3);
}

pg_row pg_row_of(const pg_rows *rows, int row)
{
    pg_row found = {pg_get_bytes(rows, row, KEY), .place = pg_get_bytes(rows, row, PLACE)};
    slice value = pg_get_bytes(rows, row, VALUE);
    slice pin = pg_get_bytes(rows, row, PIN);
    uint64_t purge_with = pg_get_int(rows, row, PURGE_WITH);
    pg_fields f = pg_open_value(value, seed_of(found.key, purge_with, pin));
    found.is_stand_in = !value.data;
    found.is_damaged = !f.whole;
    if (found.is_damaged)
        return found;
    found.version = pg_take_number(&f);
    found.count = pg_take_signed(&f);
    found.body = f.rest;
    found.purge_with = purge_with;
    found.pin = pg_digest_of(pin);
    return found;
}

store_result pg_row_describe(const pg_row *row, store_reader *r, store_row *described)
{
    if (row->is_damaged)
        return pg_damaged(&r->problem, "row", row->key, "stored bytes fail their checksum");
    *described = (store_row){pg_copy(r->arena, row->key).data, row->version, row->count,
                             pg_copy(r->arena, row->body), row->pin};
    return pg_copied(r);
}

static void add_update(pg_table *table, const pg_row *row)
{
    pg_list *values = &table->columns[3];
    slice pin = pg_digest_bytes(&row->pin);
    pg_add_bytes(&table->columns[0], row->place);
    pg_add_int(&table->columns[1], row->purge_with);
    pg_add_bytes(&table->columns[2], pin);
    size_t start = pg_begin_item(values);
    pg_put_number(&values->bytes, row->version);
    pg_put_signed(&values->bytes, row->count);
    buf_add(&values->bytes, row->body.data, row->body.len);
    pg_end_value(values, start, seed_of(row->key, row->purge_with, pin));
    pg_table_next(table);
}

void pg_write_rows(pg_link *link, const map *rows)
{
    pg_table updates = {link, UPDATE, "tibb"};
    pg_table deletions = {link, DELETE, "t"};
    const pg_row *row = NULL;
    for (size_t cursor = 0; (row = map_next(rows, &cursor));) {
        if (row->version == 0 && (row->changed || row->is_stand_in))
            pg_add_bytes(&deletions.columns[0], row->place);
        else if (row->changed)
            add_update(&updates, row);
    }
    pg_table_end(&updates);
    pg_table_end(&deletions);
}
