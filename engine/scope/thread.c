#include "engine/scope/thread.h"

#include <string.h>

void thread_add(scope *c, val message)
{
    run *r = c->run;
    if (val_refused(message)) {
        scope_fail(c, message);
        return;
    }
    slice body = record_body(&r->batch.arena, &message, 1);
    scope_stop_if_troubled(c);
    store_blob blob = {store_blob_id(&c->thread, body), c->thread, body};
    run_keep_blob(r, blob);
    c->thread = blob.id;
}

static val read_stored(scope *c, arena *a, val messages, const digest *head)
{
    const world *w = c->run->world;
    arena stored = {0};
    store_reader reader = {&stored};
    store_blob *blobs = NULL;
    size_t count = 0;
    store_result result = w->read_blobs(w->data, &reader, head, &blobs, &count);
    if (result != STORE_OK)
        run_trouble(c->run, result == STORE_FAILED ? FATE_DROPPED : FATE_BROKEN,
                    val_fail(a, result == STORE_FAILED ? "store" : "damaged",
                             "its conversation cannot be read: %s", reader.problem.message));
    for (size_t i = 0; result == STORE_OK && i < count; i++)
        messages = val_append(a, messages, record_field(a, blobs[i].body, 0));
    arena_free(&stored);
    return messages;
}

val thread_read(scope *c, arena *a, val messages)
{
    const buf *pending = &c->run->batch.blobs;
    const store_blob *blobs = BUF_ITEMS(pending, store_blob);
    buf newest_first = {0};
    digest head = c->thread;
    for (size_t i = BUF_COUNT(pending, store_blob); i > 0; i--) {
        if (blobs[i - 1].body.data && memcmp(&blobs[i - 1].id, &head, sizeof head) == 0) {
            buf_add(&newest_first, &blobs[i - 1].body, sizeof(slice));
            head = blobs[i - 1].parent;
        }
    }
    if (!digest_is_zero(&head))
        messages = read_stored(c, a, messages, &head);
    for (size_t i = BUF_COUNT(&newest_first, slice); i > 0; i--)
        messages = val_append(a, messages, record_field(a, BUF_ITEMS(&newest_first, slice)[i - 1], 0));
    if (newest_first.failed || a->failed)
        run_trouble(c->run, FATE_DROPPED, NULL);
    buf_free(&newest_first);
    scope_stop_if_troubled(c);
    return messages ? messages : val_list(a, NULL, 0);
}

val thread_head(const scope *c, arena *a)
{
    return digest_is_zero(&c->thread) ? NULL : val_bytes(a, digest_slice(&c->thread));
}

void thread_set_head(scope *c, val head)
{
    if (val_len(head) == sizeof c->thread)
        memcpy(&c->thread, val_slice(head).data, sizeof c->thread);
}
