/* The reverse of val_pack. Pawl itself reads only fields. */
#pragma once

#include "engine/value/pack.h"

static inline bool val_unpack(arena *a, slice packed, val *v)
{
    val fields[2];
    *v = val_unpack_fields(a, packed, fields, COUNT_OF(fields)) && !fields[1] ? fields[0] : NULL;
    return *v != NULL;
}
