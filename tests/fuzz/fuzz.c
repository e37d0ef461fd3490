#include "tests/fuzz/fuzz.h"

#include "engine/value/pack.h"
#include "sdk/value/text.h"

#include <stdlib.h>

static const struct {
    const char *name;
    fuzz_target *run;
} TARGETS[] = {{"agentfile", fuzz_agentfile},
               {"archive", fuzz_archive},
               {"audit", fuzz_audit},
               {"batch", fuzz_batch},
               {"cron", fuzz_cron},
               {"glob", fuzz_glob},
               {"json", fuzz_json},
               {"layer", fuzz_layer},
               {"location", fuzz_location},
               {"manifest", fuzz_manifest},
               {"mcp", fuzz_mcp},
               {"pack", fuzz_pack},
               {"reply", fuzz_reply},
               {"retry_after", fuzz_retry_after},
               {"schema", fuzz_schema},
               {"screen", fuzz_screen},
               {"sse", fuzz_sse},
               {"store", fuzz_store},
               {"text", fuzz_text},
               {"tree", fuzz_tree},
               {"url", fuzz_url},
               {"zone", fuzz_zone}};

fuzz_target *fuzz_find(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(TARGETS); i++)
        if (strcmp(name, TARGETS[i].name) == 0)
            return TARGETS[i].run;
    return NULL;
}

const char *fuzz_name(size_t index)
{
    return index < COUNT_OF(TARGETS) ? TARGETS[index].name : NULL;
}

void fuzz_run(fuzz_target *target, slice input)
{
    char *copy = calloc(input.len + 1, 1);
    REQUIRE(copy);
    if (input.len > 0)
        memcpy(copy, input.data, input.len);
    arena a = {0};
    target(&a, (slice){copy, input.len});
    arena_free(&a);
    free(copy);
}

slice take_line(arena *a, slice *input)
{
    slice line = text_take_until(input, '\n');
    return (slice){arena_copy(a, line.data, line.len), line.len};
}

unsigned take_byte(slice *input)
{
    if (input->len == 0)
        return 0;
    input->len--;
    return (unsigned char)*input->data++;
}

void take_edit(slice *input, buf *bytes)
{
    size_t at = take_byte(input);
    at = (at + (size_t)take_byte(input) * 256) % (bytes->len + 1);
    unsigned lengths = take_byte(input);
    size_t added = lengths % 16, removed = lengths >= 128 ? lengths / 16 % 8 : added;
    removed = removed < bytes->len - at ? removed : bytes->len - at;
    buf edited = {0};
    buf_add(&edited, bytes->data, at);
    for (size_t i = 0; i < added; i++)
        buf_add(&edited, &(unsigned char){(unsigned char)take_byte(input)}, 1);
    buf_add(&edited, buf_slice(bytes).data + at + removed, bytes->len - at - removed);
    buf_free(bytes);
    *bytes = edited;
}

bool identical(arena *a, val one, val other)
{
    return slice_equal(val_packed_fields(a, &one, 1), val_packed_fields(a, &other, 1));
}

void require_explained(val v)
{
    REQUIRE(!val_failed(v) || (*val_failure_code(v) && *val_failure_message(v)));
}
