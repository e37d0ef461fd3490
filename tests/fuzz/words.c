/* Short texts that people write: durations, money, globs and URLs. */
#include "engine/value/json.h"
#include "engine/value/utf8.h"
#include "journal/postgres/link/address.h"
#include "journal/store.h"
#include "sdk/http/placeholders.h"
#include "sdk/http/url.h"
#include "sdk/policy/glob.h"
#include "sdk/value/text.h"
#include "tests/fuzz/fuzz.h"

/* Money prints exactly, and a duration to within its second unit. */
void fuzz_text(arena *a, slice input)
{
    int64_t amount = 0, again = 0;
    buf shown = {0};
    if (text_parse_money(input, &amount)) {
        text_add_money(&shown, amount);
        REQUIRE(amount >= 0 && text_parse_money(buf_slice(&shown), &again) && again == amount);
    } else if (text_parse_duration(input, &amount)) {
        text_add_duration(&shown, amount);
        REQUIRE(amount >= 0 && text_parse_duration(buf_slice(&shown), &again));
        REQUIRE(again <= amount && again >= amount - amount / 10);
    }
    buf_free(&shown);
    size_t index = text_parse_index(input);
    REQUIRE(index == SIZE_MAX || slice_equal(input, slice_of(arena_printf(a, "%zu", index))));
    slice quoted = slice_of(text_quote(a, input));
    REQUIRE(utf8_valid_len(quoted) == quoted.len && !strchr(quoted.data, '\n'));
    text_nearest(input.data, (const char *const[]){"tools", "max_rounds"}, 2);
}

/* The rules of sdk/policy/glob.h, followed by trial and error. */
static bool matches_slowly(const char *start, const char *glob, const char *text)
{
    size_t stars = strspn(glob, "*"), len = utf8_character_len(slice_of(text));
    if (stars > 0) {
        if (stars > 1 && (glob == start || glob[-1] == '/') && glob[stars] == '/' &&
            matches_slowly(start, glob + stars + 1, text))
            return true;
        for (; !matches_slowly(start, glob + stars, text); text += utf8_character_len(slice_of(text)))
            if (!*text || (*text == '/' && stars == 1))
                return false;
        return true;
    }
    if (!*glob || !*text)
        return *glob == *text;
    if (*glob == '?')
        return *text != '/' && matches_slowly(start, glob + 1, text + len);
    glob += *glob == '\\';
    return strncmp(glob, text, len) == 0 && matches_slowly(start, glob + len, text + len);
}

static bool is_short_text(slice text)
{
    return text.len <= 14 && strlen(text.data) == text.len && utf8_valid_len(text) == text.len;
}

/* A glob on its line, and a text. */
void fuzz_glob(arena *a, slice input)
{
    slice glob = take_line(a, &input);
    if (policy_glob_fault(glob))
        return;
    bool matches = policy_glob_matches(glob, input);
    if (is_short_text(glob) && is_short_text(input))
        REQUIRE(matches == matches_slowly(glob.data, glob.data, input.data));
}

static const char *separators(arena *a, const char *url)
{
    char *found = arena_str(a, url), *end = found;
    for (; *url; url++)
        if (strchr("/?#&=@:;\\ \r\n", *url))
            *end++ = *url;
    *end = '\0';
    return found;
}

/* A URL on its line, and a value for its placeholders, which can change neither its host nor its shape. */
void fuzz_url(arena *a, slice input)
{
    const char *url = take_line(a, &input).data;
    val value = json_parse(a, input), pattern = val_str(a, url), values = NULL, plain = NULL;
    if (val_failed(pattern) || url_flaw(url))
        return;
    val names = placeholders_list(a, NULL, pattern);
    for (size_t i = 0; i < val_len(names); i++) {
        values =
            val_with(a, values, val_key_at(names, i).data, val_failed(value) ? val_text(a, input) : value);
        plain = val_with(a, plain, val_key_at(names, i).data, val_str(a, "x"));
    }
    require_explained(placeholders_fill(a, pattern, values));
    val filled = url_fill(a, url, values);
    require_explained(filled);
    if (val_failed(filled))
        return;
    const char *text = val_slice(filled).data, *host = strstr(url, "//") + 2;
    REQUIRE(!url_flaw(text) && strncmp(text, url, (size_t)(host - url) + strcspn(host, "/?")) == 0);
    REQUIRE(strcmp(separators(a, text), separators(a, val_slice(url_fill(a, url, plain)).data)) == 0);
}

/* Three lines: what stands on either side of a password, and what follows its `@` or leads to it as a
 * parameter. It is never shown. */
void fuzz_location(arena *a, slice input)
{
    static const char SECRET[] = "s3cr3t";
    if (memmem(input.data, input.len, "s3", 2) || strlen(input.data) < input.len)
        return;
    const char *before = take_line(a, &input).data, *after = take_line(a, &input).data;
    const char *parameter = arena_printf(a, "postgres://%spassword=%s%s", input.data, SECRET, after);
    REQUIRE(!strstr(store_printable(a, parameter), SECRET));
    const char *url = arena_printf(a, "postgres://user:%s%s%s@%s", before, SECRET, after, input.data);
    REQUIRE(!strstr(store_printable(a, url), SECRET));
#ifdef PAWL_POSTGRES
    pg_address address;
    problem p = {""};
    if (pg_address_parse(&address, url, &p))
        REQUIRE(address.host_count > 0 && address.lease_ms > 0 && address.connect_ms > 0);
    else
        REQUIRE(*p.message && !strstr(p.message, SECRET));
    arena_free(&address.arena);
#endif
}
