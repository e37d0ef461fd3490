#include "sdk/agent/request/shape.h"

#include "sdk/model/model.h"

#include <string.h>

typedef struct {
    val last; /* NULL if there is none yet */
    size_t count;
    buf text;
} merger;

static bool says_nothing(val message)
{
    slice text = val_slice(val_get(message, "content"));
    return strspn(text.data, " \t\r\n\f\v") == text.len && val_len(val_get(message, "calls")) == 0;
}

static void merge(merger *m, val message)
{
    slice text = val_slice(val_get(message, "content"));
    buf_add_str(&m->text, m->text.len > 0 && text.len > 0 ? "\n\n" : "");
    buf_add(&m->text, text.data, text.len);
    m->last = message;
    m->count++;
}

/* Only the last of the merged messages can have calls, since results would have followed them. */
static val flush(arena *a, val shaped, merger *m)
{
    val message = m->last;
    if (m->count > 1)
        message = val_with(a, message, "content",
                           m->text.failed ? val_out_of_memory() : val_strn(a, buf_slice(&m->text)));
    a->failed |= m->text.failed;
    buf_free(&m->text);
    *m = (merger){0};
    return message ? val_append(a, shaped, message) : shaped;
}

val shape_messages(arena *a, val messages)
{
    merger m = {0};
    val message = NULL;
    for (size_t i = 0; (message = val_at(messages, i)); i++)
        if (message_is(message, "system") && !says_nothing(message))
            merge(&m, message);
    val shaped = flush(a, val_list(a, NULL, 0), &m);
    for (size_t i = 0; (message = val_at(messages, i)); i++) {
        if (message_is(message, "system") || (message_is(message, "assistant") && says_nothing(message)))
            continue;
        if (!m.last && message_is(message, "assistant"))
            merge(&m, message_new(a, "user", val_str(a, MODEL_OPENING)));
        if (message_is(message, "tool") || !val_equal(val_get(m.last, "role"), val_get(message, "role")))
            shaped = flush(a, shaped, &m);
        merge(&m, message);
    }
    /* A last message of the assistant's would be taken for the start of the answer, or refused. */
    const char *cue = !m.last ? MODEL_OPENING : message_is(m.last, "assistant") ? "Continue." : NULL;
    shaped = flush(a, shaped, &m);
    return cue ? val_append(a, shaped, message_new(a, "user", val_str(a, cue))) : shaped;
}
