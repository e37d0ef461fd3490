/* Values, as JSON and as the store packs them, and schemas. */
#include "engine/value/json.h"
#include "engine/value/pack.h"
#include "engine/value/utf8.h"
#include "sdk/schema/schema.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/unpack.h"
#include "workers/mcp/mirror.h"
#include "workers/model/wire/output_schema.h"

static val through_json(arena *a, val v, json_style style)
{
    buf text = {0};
    REQUIRE(json_write(&text, v, style));
    REQUIRE(utf8_valid_len(buf_slice(&text)) == text.len);
    val again = json_parse(a, buf_slice(&text));
    buf_free(&text);
    return again;
}

static void require_packs(arena *a, val v)
{
    buf packed = {0};
    val again = NULL;
    REQUIRE(val_pack(&packed, v) && val_unpack(a, buf_slice(&packed), &again));
    REQUIRE(packed.len > val_size(v) && packed.len <= val_size(v) + 5);
    buf_free(&packed);
    REQUIRE(val_equal(v, again) && identical(a, v, again) && identical(a, v, val_copy(a, v)));
}

/* What parses comes back the same from JSON of either style, and from the store. */
void fuzz_json(arena *a, slice input)
{
    val repaired = val_text(a, input);
    REQUIRE(utf8_valid_len(val_slice(repaired)) == val_len(repaired));
    REQUIRE(identical(a, repaired, through_json(a, repaired, JSON_COMPACT)));
    val v = json_parse(a, input);
    if (val_failed(v)) {
        REQUIRE(val_failed_as(v, "limit") || strncmp(val_failure_message(v), "line ", 5) == 0);
        return;
    }
    REQUIRE(identical(a, v, through_json(a, v, JSON_COMPACT)));
    REQUIRE(identical(a, v, through_json(a, v, JSON_INDENTED)));
    require_packs(a, v);
}

/* What unpacks takes memory in proportion, packs again, and can be shown as JSON. */
void fuzz_pack(arena *a, slice input)
{
    val v = NULL, fields[8];
    bool whole = val_unpack(a, input, &v);
    REQUIRE(!a->failed && a->total < 256 * input.len + 64 * 1024);
    bool has_fields = val_unpack_fields(a, input, fields, COUNT_OF(fields));
    for (size_t i = 0; has_fields && i < COUNT_OF(fields) && fields[i]; i++)
        require_packs(a, fields[i]);
    if (!whole)
        return;
    REQUIRE(has_fields && identical(a, v, fields[0]) && !fields[1]);
    REQUIRE(!val_failed_as(through_json(a, v, JSON_COMPACT), "json"));
}

/* A schema, and then values, one a line. Wrapping the schema for a provider changes no verdict. */
void fuzz_schema(arena *a, slice input)
{
    val schema = json_parse(a, take_line(a, &input));
    if (val_failed(schema))
        return;
    /* An MCP server's schemas come to these two unchecked. */
    require_explained(output_schema_with_items(a, schema));
    val marks = mirror_marks(a, schema), flaw = schema_check(a, schema);
    require_explained(flaw);
    if (flaw)
        return;
    val wrapped = output_schema_wrap(a, schema);
    bool wraps = !val_failed(wrapped) && !schema_check(a, wrapped);
    require_explained(output_schema_for_openai(a, wrapped));
    require_explained(output_schema_for_anthropic(a, wrapped));
    while (input.len > 0) {
        val v = json_parse(a, take_line(a, &input)), within = val_object(a, "value", v, NULL);
        if (val_failed(v) || val_failed(within))
            continue;
        if (!val_failed(marks))
            mirror_headers(a, marks, v);
        val misfit = schema_validate(a, schema, v);
        require_explained(misfit);
        REQUIRE(!wraps || !misfit == !schema_validate(a, wrapped, within));
    }
}
