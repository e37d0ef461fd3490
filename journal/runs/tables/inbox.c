#include "journal/runs/tables/inbox.h"

static const key *command_key(key *k, const run_head *head, uint64_t number)
{
    return key_add_number(key_add_number(key_begin(k, 0), head->number), number);
}

static bool get_command(txn *t, const key *k, inbox_entry *entry, stored_body *body)
{
    fields f;
    if (!unpack_get(t, TABLE_INBOX, k, &f)) {
        txn_damaged(t, "a command that was sent to it is missing");
        return false;
    }
    entry->type = (command_type)take_number(&f);
    entry->time_ms = take_signed(&f);
    *body = take_body(&f);
    return txn_ok(t);
}

void inbox_add(txn *t, run_head *head, const store_command *command)
{
    key k;
    stored_body body = body_store(t, command->body);
    pack_begin(t, 2 + BODY_FIELDS);
    pack_number(t, command->type);
    pack_signed(t, t->now_ms);
    pack_body(t, body);
    pack_put(t, TABLE_INBOX, command_key(&k, head, ++head->inbox_written));
}

void inbox_consume(txn *t, run_head *head, uint64_t last)
{
    while (head->inbox_read < last && txn_ok(t)) {
        key k;
        inbox_entry entry;
        stored_body body;
        if (get_command(t, command_key(&k, head, ++head->inbox_read), &entry, &body))
            body_release(t, body);
        txn_forgive(t); /* nobody needs it any more */
        txn_remove(t, TABLE_INBOX, &k);
    }
}

void inbox_list(txn *t, const run_head *head, uint64_t after, const inbox_entry **entries, size_t *count)
{
    if (after >= head->inbox_written || !txn_ok(t))
        return;
    size_t unread = (size_t)(head->inbox_written - after);
    inbox_entry *found = txn_need(t, arena_array(t->results, unread, sizeof *found));
    for (size_t i = 0; found && i < unread && txn_ok(t); i++) {
        key k;
        stored_body body;
        if (get_command(t, command_key(&k, head, after + 1 + i), &found[i], &body))
            found[i].body = body_load(t, body);
    }
    if (!txn_ok(t)) {
        txn_blame(t, "run", head->id);
        return;
    }
    *entries = found;
    *count = unread;
}
