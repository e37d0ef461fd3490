#include "journal/postgres/tables/head.h"

enum { NUMBER, OWNER, TAKEN_FROM, DUE, STATUS, MAIL, ID, WORKFLOW, NAME, PARENT, ROOT, STATE, DETAIL, PLACE };
enum { NEVER_DUE = -1 };

/* `s` is the status, and 16 more if the owner has mail. */
static const char INSERT[] =
    "INSERT INTO runs (owner, taken_from, due_ms, status, mail, state, detail, number, id, workflow, name,"
    " parent, root) SELECT o, t, d, s & 15, s > 15, state, detail, number, id, workflow, name, parent, root"
    " FROM (SELECT unnest($1), unnest($2), unnest($3), unnest($4), unnest($5), unnest($6), unnest($7),"
    " unnest($8), unnest($9), unnest($10), unnest($11), unnest($12))"
    " AS u(o, t, d, s, state, detail, number, id, workflow, name, parent, root) ORDER BY id";
/* The transaction has locked these rows, so they are still in their places. */
static const char UPDATE[] =
    "UPDATE runs r SET owner = o, taken_from = t, due_ms = d, status = s & 15, mail = s > 15,"
    " state = u.state, detail = coalesce(u.detail, r.detail)"
    " FROM (SELECT unnest($1), unnest($2), unnest($3), unnest($4), unnest($5), unnest($6), unnest($7))"
    " AS u(o, t, d, s, state, detail, place) WHERE r.ctid = place";
static const char SET_ASIDE[] = "UPDATE runs SET owner = 0, taken_from = 0, due_ms = -1, status = $2,"
                                " mail = false, state = state || '\\x00'::bytea WHERE id = $1";

static int64_t due_ms(const pg_head *head)
{
    return head->status == RUN_QUEUED ? 0 : head->wake_ms > 0 ? head->wake_ms : NEVER_DUE;
}

static bool owner_has_mail(const pg_head *head)
{
    return head->owner && state_has_mail(&head->state);
}

static uint64_t seed_of_state(const pg_head *head, int64_t due, uint64_t status, bool mail)
{
    const slice names[] = {head->id, head->workflow, head->name, head->parent, head->root};
    uint64_t of_names = 0;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        of_names = hash_checksum(names[i], of_names);
    const uint64_t columns[] = {of_names,      head->number, head->owner, head->taken_from,
                                (uint64_t)due, status,       mail};
    return pg_seed('h', columns, COUNT_OF(columns));
}

static void take_state(pg_head *head, pg_fields *f)
{
    head->cancel_requested = pg_take_number(f) != 0;
    head->crashes = (uint32_t)pg_take_number(f);
    head->epoch = pg_take_number(f);
    head->position = pg_take_number(f);
    head->replay_from = pg_take_number(f);
    head->inbox_read = pg_take_number(f);
    head->inbox_written = pg_take_number(f);
    head->created_ms = pg_take_signed(f);
    head->updated_ms = (int64_t)((uint64_t)head->created_ms + (uint64_t)pg_take_signed(f));
    head->chain = pg_digest_of(f->rest);
}

static void add_state(pg_list *list, const pg_head *head)
{
    size_t start = pg_begin_item(list);
    buf *out = &list->bytes;
    pg_put_number(out, head->cancel_requested);
    pg_put_number(out, head->crashes);
    pg_put_number(out, head->epoch);
    pg_put_number(out, head->position);
    pg_put_number(out, head->replay_from);
    pg_put_number(out, head->inbox_read);
    pg_put_number(out, head->inbox_written);
    pg_put_signed(out, head->created_ms);
    pg_put_signed(out, (int64_t)((uint64_t)head->updated_ms - (uint64_t)head->created_ms));
    buf_add(out, head->chain.bytes, sizeof head->chain);
    pg_end_value(list, start, seed_of_state(head, due_ms(head), head->status, owner_has_mail(head)));
}

pg_head pg_head_of(const pg_rows *rows, int row)
{
    pg_head head = {.id = pg_get_bytes(rows, row, ID),
                    .workflow = pg_get_bytes(rows, row, WORKFLOW),
                    .name = pg_get_bytes(rows, row, NAME),
                    .parent = pg_get_bytes(rows, row, PARENT),
                    .root = pg_get_bytes(rows, row, ROOT),
                    .number = pg_get_int(rows, row, NUMBER),
                    .status = RUN_QUARANTINED,
                    .owner = pg_get_int(rows, row, OWNER),
                    .taken_from = pg_get_int(rows, row, TAKEN_FROM),
                    .replay_from = 1,
                    .place = pg_get_bytes(rows, row, PLACE),
                    .exists = true};
    int64_t due = (int64_t)pg_get_int(rows, row, DUE);
    uint64_t status = pg_get_int(rows, row, STATUS);
    pg_fields f = pg_open_value(pg_get_bytes(rows, row, STATE),
                                seed_of_state(&head, due, status, pg_get_int(rows, row, MAIL)));
    head.is_damaged = !f.whole || status >= RUN_STATUS_COUNT;
    if (head.is_damaged) {
        head.is_set_aside = status == RUN_QUARANTINED && due == NEVER_DUE && head.owner == 0;
        head.owner = head.taken_from = 0;
        return head;
    }
    head.status = (run_status)status;
    head.wake_ms = due > 0 ? due : 0;
    take_state(&head, &f);
    f = pg_open_value(pg_get_bytes(rows, row, DETAIL), head.number);
    head.detail = f.rest;
    head.has_damaged_detail = !f.whole;
    return head;
}

store_result pg_head_check(const pg_head *head, bool with_detail, problem *p)
{
    if (head->is_damaged || (with_detail && head->has_damaged_detail))
        return pg_damaged(p, "run", head->id, "its head fails its checksum");
    return STORE_OK;
}

run_info pg_head_describe(const pg_head *head, bool owned, const char *damage, arena *a)
{
    run_info info;
    state_describe(&head->state, a, &info); /* the arena remembers if it runs out */
    info.detail = pg_copy(a, head->detail);
    info.owned = owned && !damage;
    if (damage) {
        info.status = RUN_QUARANTINED;
        info.damage = arena_str(a, damage);
        info.owner = 0;
    }
    return info;
}

pg_table pg_new_heads(pg_link *link)
{
    return (pg_table){link, INSERT, "iiiibbibbbbb"};
}

pg_table pg_changed_heads(pg_link *link)
{
    return (pg_table){link, UPDATE, "iiiibbt"};
}

/* Returns the next column. */
static pg_list *add_what_changes(pg_list *column, const pg_head *head, bool with_detail)
{
    pg_add_int(column++, head->owner);
    pg_add_int(column++, head->taken_from);
    pg_add_int(column++, (uint64_t)due_ms(head));
    pg_add_int(column++, head->status | (owner_has_mail(head) ? 16U : 0));
    add_state(column++, head);
    if (with_detail) {
        size_t start = pg_begin_item(column);
        buf_add(&column->bytes, head->detail.data, head->detail.len);
        pg_end_value(column, start, head->number);
    } else {
        pg_add_null(column);
    }
    return column + 1;
}

void pg_head_insert(pg_table *new_heads, const pg_head *head)
{
    const slice names[] = {head->id, head->workflow, head->name, head->parent, head->root};
    pg_list *column = add_what_changes(new_heads->columns, head, true);
    pg_add_int(column++, head->number);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        pg_add_bytes(column++, names[i]);
    pg_table_next(new_heads);
}

void pg_head_update(pg_table *changed_heads, const pg_head *head)
{
    pg_add_bytes(add_what_changes(changed_heads->columns, head, head->has_new_detail), head->place);
    pg_table_next(changed_heads);
}

void pg_head_set_aside(pg_link *link, const pg_head *head)
{
    PG_SEND(link, SET_ASIDE, pg_bytes(head->id), pg_int(RUN_QUARANTINED));
}
