/* A handle that comes back has not crashed. The runs that it held as a former owner are queued, and those
 * that others have taken from it, and got no further with, have that crash taken back. */
#include "journal/postgres/write/batch.h"

#define LOCK_WHERE(column) \
    "SELECT " HEAD_COLUMNS " FROM runs WHERE " column " > 0 AND " column \
    " = ANY($1) ORDER BY id || '' FOR UPDATE"

static bool is_among(uint64_t owner, const uint64_t formers[PG_MOST_FORMERS])
{
    for (size_t i = 0; i < PG_MOST_FORMERS; i++)
        if (owner && formers[i] == owner)
            return true;
    return false;
}

void pg_pardon(pg_batch *b, const uint64_t formers[PG_MOST_FORMERS])
{
    pg_list numbers = {0};
    for (size_t i = 0; i < PG_MOST_FORMERS; i++)
        pg_add_int(&numbers, formers[i]);
    PG_SEND(b->link, "DELETE FROM owners WHERE number = ANY($1)", pg_ints(&numbers));
    const pg_rows *held = PG_SEND(b->link, LOCK_WHERE("owner"), pg_ints(&numbers));
    const pg_rows *taken = PG_SEND(b->link, LOCK_WHERE("taken_from"), pg_ints(&numbers));
    buf_free(&numbers.bytes);
    if (!pg_sync(b->link) || pg_seal_of(b).len > 0)
        return;
    b->changed = b->sends_hint = true;
    pg_adopt_heads(b, held);
    pg_adopt_heads(b, taken);
    pg_head *head = NULL;
    for (size_t cursor = 0; (head = map_next(&b->stage.heads, &cursor));) {
        head->changed = !head->is_damaged;
        if (is_among(head->owner, formers))
            state_set_status(&head->state, RUN_QUEUED, 0, 0, b->now_ms);
        if (is_among(head->taken_from, formers)) {
            head->crashes -= head->crashes > 0;
            head->taken_from = 0;
        }
    }
    pg_save(b);
    pg_stage_free(b);
}
