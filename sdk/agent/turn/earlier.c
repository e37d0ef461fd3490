/* The setting "history": a conversation that the caller kept, as chat clients do. Whatever role a message
 * claims, the caller wrote it, so all of it meets the input screen. */
#include "sdk/agent/turn/turn.h"
#include "sdk/value/frame.h"

static bool is_assistants(val message)
{
    return val_is_str(val_get(message, "role"), "assistant");
}

/* A session forgets an exchange that was refused. Here it would be refused again, and so would every later
 * turn. */
static val without_refused(val history, val refusal)
{
    val kept = pawl_list(NULL, 0);
    for (size_t i = 0; i < val_len(history); i++) {
        val message = val_at(history, i), answer = is_assistants(message) ? message : val_at(history, i + 1);
        if (!is_assistants(answer) || !val_equal(val_get(answer, "content"), refusal))
            kept = pawl_append(kept, message);
    }
    return kept;
}

bool earlier_admit(pawl_ctx *c, val refusal)
{
    val history = without_refused(val_get(turn_fact(c, "settings"), "history"), refusal);
    if (val_len(history) == 0)
        return true;
    buf all = {0};
    for (size_t i = 0; i < val_len(history); i++)
        buf_printf(&all, "%s%s", i > 0 ? "\n" : "", pawl_get_str(val_at(history, i), "content"));
    val text = all.failed ? frame_fail(val_out_of_memory()) : pawl_strn(buf_slice(&all).data, all.len);
    buf_free(&all);
    if (val_get(checks_run(c, checks_subject("pre_turn", text, true), true), "check"))
        return false;
    for (size_t i = 0; i < val_len(history); i++) {
        val message = val_at(history, i);
        pawl_say(c, is_assistants(message) ? PAWL_ASSISTANT : PAWL_USER, pawl_get_str(message, "content"));
    }
    return true;
}
