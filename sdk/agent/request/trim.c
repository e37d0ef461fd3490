#include "sdk/agent/request/trim.h"

#include "engine/value/utf8.h"
#include "sdk/model/model.h"

enum {
    LEAST_RESULT_BYTES = 200,
    CUT_MARK_BYTES = 80,
    GAP_MARKS_BYTES = 400, /* there are at most three gaps */
    STEPS = 4
};

typedef struct {
    val messages;
    size_t question, latest, last_exchange; /* positions */
    size_t result_bytes;                    /* longer results are cut */
} plan;

val trim_text(arena *a, val text, size_t bytes)
{
    slice shown = {val_slice(text).data, bytes};
    buf excerpt = {0};
    buf_add(&excerpt, shown.data, shown.len);
    buf_printf(&excerpt, "\n[Cut: these are the first %zu of %zu characters.]", utf8_count(shown),
               utf8_count(val_slice(text)));
    a->failed |= excerpt.failed;
    text = val_text(a, buf_slice(&excerpt));
    buf_free(&excerpt);
    return text;
}

static bool has_role(const plan *p, size_t position, const char *role)
{
    return message_is(val_at(p->messages, position), role);
}

static bool stays(const plan *p, size_t position)
{
    return position == p->question || position == p->latest || position >= p->last_exchange ||
           has_role(p, position, "system");
}

static size_t saved_by_cutting(const plan *p, size_t position)
{
    size_t len = val_len(val_get(val_at(p->messages, position), "content"));
    size_t cut_len = p->result_bytes + CUT_MARK_BYTES;
    return has_role(p, position, "tool") && len > cut_len ? len - cut_len : 0;
}

static size_t size_of(const plan *p, size_t position)
{
    return val_size(val_at(p->messages, position)) - saved_by_cutting(p, position);
}

static size_t total_size(const plan *p, bool only_what_stays)
{
    size_t size = GAP_MARKS_BYTES;
    for (size_t i = 0; i < val_len(p->messages); i++)
        size += !only_what_stays || stays(p, i) ? size_of(p, i) : 0;
    return size;
}

static plan make_plan(val messages, size_t opening, size_t room)
{
    plan p = {messages, SIZE_MAX, SIZE_MAX, 0, room};
    for (size_t i = 0; i < val_len(messages); i++) {
        if (has_role(&p, i, "user")) {
            p.latest = i;
            p.question = i < opening ? i : p.question;
        }
        if (has_role(&p, i, "user") || has_role(&p, i, "assistant"))
            p.last_exchange = i;
    }
    /* No result gets more than half the room, or one huge result would push out all the rest. */
    do
        p.result_bytes = p.result_bytes / 2 > LEAST_RESULT_BYTES ? p.result_bytes / 2 : LEAST_RESULT_BYTES;
    while (p.result_bytes > LEAST_RESULT_BYTES && total_size(&p, true) > room);
    return p;
}

/* In whole steps, so that a growing conversation begins the same way for a while, and a server's cache of it
 * stays useful. */
static size_t bytes_to_drop(const plan *p, size_t room)
{
    size_t size = total_size(p, false);
    size_t step = room / STEPS + 1;
    return size > room ? (size - room + step - 1) / step * step : 0;
}

static val gap_mark(arena *a, size_t count)
{
    return message_new(a, "user",
                       val_strf(a, "[Left out here, to fit the context window: %zu earlier message%s.]",
                                count, count == 1 ? "" : "s"));
}

static val as_sent(arena *a, const plan *p, size_t position)
{
    val message = val_at(p->messages, position);
    if (saved_by_cutting(p, position) == 0)
        return message;
    val text = val_get(message, "content");
    return val_with(a, message, "content",
                    trim_text(a, text, utf8_prefix(val_slice(text), p->result_bytes).len));
}

val trim_messages(arena *a, val messages, size_t opening, size_t room)
{
    if (val_size(messages) <= room)
        return messages;
    const plan p = make_plan(messages, opening, room);
    const size_t excess = bytes_to_drop(&p, room);
    val kept = val_list(a, NULL, 0);
    size_t dropped = 0;
    size_t gap = 0;
    bool dropping = false;
    for (size_t i = 0; i < val_len(messages); i++) {
        if (!has_role(&p, i, "tool"))
            dropping = dropped < excess && !stays(&p, i);
        if (dropping) {
            dropped += size_of(&p, i);
            gap++;
            continue;
        }
        if (gap > 0 && !has_role(&p, i, "system")) {
            kept = val_append(a, kept, gap_mark(a, gap));
            gap = 0;
        }
        kept = val_append(a, kept, as_sent(a, &p, i));
    }
    return kept;
}
