#include "sdk/flow/queue.h"

#include "journal/base/limits.h"
#include "sdk/flow/flow.h"

val queue_check(arena *a, val queue)
{
    int64_t limit = val_int_or(val_get(queue, "limit"), 0);
    if (val_len(queue) != 2 || !val_get(queue, "name") || !val_get(queue, "limit"))
        return val_fail(a, "invalid", "it must be an object with just \"name\" and \"limit\"");
    if (!flow_id_is_valid(val_str_or(val_get(queue, "name"), "")))
        return val_fail(a, "invalid", "its name must be " FLOW_ID_RULE);
    if (limit < 1 || limit > LIMIT_QUEUE_PLACES)
        return val_fail(a, "invalid", "its limit must be a whole number from 1 to %d", LIMIT_QUEUE_PLACES);
    return NULL;
}
