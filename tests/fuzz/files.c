/* Files that people save: agent files and their parts, batch files and plugin.json. */
#include "engine/value/json.h"
#include "engine/value/utf8.h"
#include "sdk/policy/policy.h"
#include "sdk/schema/schema.h"
#include "tests/fuzz/fuzz.h"
#include "workers/agentfile/agentfile.h"
#include "workers/cli/lines.h"
#include "workers/skills/manifest.h"

#include <utf8proc.h>

typedef val file_reader(arena *a, const char *path);

static void add_unit(buf *out, int32_t unit)
{
    buf_add(out, (unsigned char[]){(unsigned char)unit, (unsigned char)(unit >> 8)}, 2);
}

/* UTF-16 with a byte-order mark and CRLF. */
static void add_as_on_windows(buf *out, slice text)
{
    add_unit(out, 0xFEFF);
    for (int32_t code = 0; text.len > 0; text = slice_from(text, utf8_character_len(text))) {
        utf8proc_iterate((const utf8proc_uint8_t *)text.data, (utf8proc_ssize_t)text.len, &code);
        if (code == '\n')
            add_unit(out, '\r');
        if (code > 0xFFFF)
            add_unit(out, 0xD800 + ((code - 0x10000) >> 10));
        add_unit(out, code > 0xFFFF ? 0xDC00 + (code & 0x3FF) : code);
    }
}

/* Reads the file as it is, and requires the same result of it as Windows would save it. */
static val read_both_ways(arena *a, const char *name, slice content, file_reader *reader)
{
    val result = reader(a, scratch_file(a, name, content));
    require_explained(result);
    if (utf8_valid_len(content) < content.len || strcspn(content.data, "\r") < content.len ||
        strncmp(content.data, "\xEF\xBB\xBF", 3) == 0)
        return result;
    buf saved = {0};
    add_as_on_windows(&saved, content);
    val again = reader(a, scratch_file(a, name, buf_slice(&saved)));
    buf_free(&saved);
    REQUIRE(val_failed(result) ? val_failed(again) : identical(a, result, again));
    return result;
}

/* A refusal names the file, and a policy that is accepted can be applied. */
void fuzz_agentfile(arena *a, slice input)
{
    val settings = read_both_ways(a, "agent.yaml", input, agentfile_check);
    if (val_failed(settings)) {
        REQUIRE(strstr(val_failure_message(settings), scratch_folder()));
        return;
    }
    val rules = val_get(settings, "policy");
    val data =
        json_parse(a, slice_of("{\"path\": \"a/../b.txt\", \"to\": [\"x\", 1], \"n\": {\"m\": null}}"));
    REQUIRE(!policy_check(a, rules) && !val_failed(policy_match(a, rules, "send", data)));
}

/* Each line that is not blank gives what it would give alone. */
static val read_batch(arena *a, const char *path)
{
    lines file;
    slice text;
    val failure = lines_open(a, path, &file), found = NULL;
    for (val v = NULL; !failure && (v = lines_next(a, &file, &text));) {
        val alone = json_parse(a, text);
        REQUIRE(val_failed(v) ? val_failed(alone) && strstr(val_failure_message(v), path)
                              : identical(a, v, alone));
        found = val_append(a, found, val_int(a, (int64_t)file.number));
        found = val_append(a, found, val_failed(v) ? NULL : json_text(a, v));
    }
    lines_close(&file);
    return failure ? failure : found;
}

void fuzz_batch(arena *a, slice input)
{
    read_both_ways(a, "jobs.jsonl", input, read_batch);
}

static val read_manifest(arena *a, const char *path)
{
    (void)path;
    return manifest_read(a, scratch_folder());
}

/* Plain JSON reads as it stands, and whatever the parameters are, they give a schema that can be used. */
void fuzz_manifest(arena *a, slice input)
{
    val manifest = read_both_ways(a, "plugin.json", input, read_manifest), plain = json_parse(a, input);
    REQUIRE(val_kind_of(plain) != VAL_OBJECT || identical(a, plain, manifest));
    if (val_failed(manifest))
        return;
    manifest_is_active(a, manifest);
    require_explained(manifest_settings(a, manifest, NULL, NULL));
    val parameters = manifest_parameters(a, manifest);
    REQUIRE(val_failed_as(parameters, "limit") || !schema_check(a, parameters));
}
