#include "sdk/flow/id.h"

#include "journal/base/limits.h"

#include <string.h>

bool flow_id_is_valid(const char *id)
{
    size_t len = strspn(id, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.:@+=");
    return len > 0 && len <= LIMIT_ID_BYTES && !id[len];
}
