#include "engine/base/id.h"

#include "journal/base/hash.h"

#include <endian.h>

void id_derive(const char *run_id, id_source source, char id[DERIVED_ID_LEN + 1])
{
    const uint64_t numbers[] = {htole64((uint64_t)source.created_ms), htole64(source.call),
                                htole64((uint64_t)source.purpose), htole64(source.round)};
    digest d = hash_digest((const slice[]){{(const char *)numbers, sizeof numbers}, slice_of(run_id)}, 2);
    digest_text(&d, id, DERIVED_ID_LEN);
}
