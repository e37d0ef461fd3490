/* A run's records and unread commands. The records of one commit are one row of `entries`. */
#pragma once

#include "journal/postgres/tables/head.h"

/* A stretch of one run's records or commands: those after number `after`, up to `last`. */
typedef struct {
    uint64_t run, after, last;
    union { /* when it is to be written */
        const store_record *records;
        inbox_entry command;
    };
} pg_span;

void pg_write_records(pg_link *link, const pg_span *spans, size_t count);
void pg_write_commands(pg_link *link, const pg_span *spans, size_t count); /* one in each */
void pg_delete_commands(pg_link *link, const pg_span *spans, size_t count);

/* The rows of several spans, which are then taken in the same order. */
typedef struct {
    const pg_rows *rows;
    int at;
    uint64_t taken;
} pg_stream;

pg_stream pg_ask_records(pg_link *link, const pg_span *spans, size_t count);
pg_stream pg_ask_commands(pg_link *link, const pg_span *spans, size_t count);
/* For a span whose run is known only by its id, and whose end may lie past the run's. */
pg_stream pg_ask_records_of(pg_link *link, slice id, uint64_t after, uint64_t last);
pg_stream pg_ask_commands_of(pg_link *link, slice id);

/* If the span is all of the run's records, this checks their chain. */
store_result pg_take_records(pg_stream *from, const pg_head *head, pg_span span, store_reader *r,
                             store_record **records);
store_result pg_take_commands(pg_stream *from, const pg_head *head, pg_span span, store_reader *r,
                              const inbox_entry **commands);

pg_span pg_records_from(const pg_head *head, uint64_t first);
pg_span pg_unread_commands(const pg_head *head);
