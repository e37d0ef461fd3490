#include "journal/postgres/link/columns.h"

enum { LARGE_BYTES = 8 << 20 };

void pg_table_next(pg_table *table)
{
    size_t bytes = 0;
    for (size_t i = 0; table->types[i]; i++)
        bytes += table->columns[i].bytes.len;
    if (bytes < LARGE_BYTES)
        return;
    pg_table_end(table);
    pg_sync(table->link);
}

void pg_table_end(pg_table *table)
{
    pg_value values[PG_MOST_COLUMNS] = {0};
    size_t count = strlen(table->types);
    if (table->columns[0].count == 0)
        return;
    for (size_t i = 0; i < count; i++) {
        char type = table->types[i];
        values[i] = (type == 'i' ? pg_ints : type == 'b' ? pg_strings : pg_places)(&table->columns[i]);
    }
    pg_send(table->link, table->sql, values, count);
    for (size_t i = 0; i < count; i++) {
        buf_free(&table->columns[i].bytes);
        table->columns[i].count = 0;
    }
}
