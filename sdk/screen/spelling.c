#include "sdk/screen/spelling.h"

#include "engine/value/utf8.h"
#include "sdk/screen/view.h"

#include <utf8proc.h>

static void add_space(spelled *out)
{
    out->bytes[0] = ' ';
    out->len = !out->after_space;
    out->after_space = true;
}

static void spell_ascii(spelling how, char byte, spelled *out)
{
    if (how == SPELL_LOOSELY && byte <= ' ') {
        add_space(out);
        return;
    }
    if (how != SPELL_EXACTLY && byte >= 'A' && byte <= 'Z')
        byte = (char)(byte - 'A' + 'a');
    out->bytes[0] = byte;
    out->len = how != SPELL_LETTERS || (byte >= 'a' && byte <= 'z') || (byte >= '0' && byte <= '9');
    out->after_space = false;
}

static void spell_other(spelling how, int32_t code, spelled *out)
{
    utf8proc_category_t category = utf8proc_category(code);
    if (how == SPELL_LOOSELY && category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP) {
        add_space(out);
        return;
    }
    out->len = 0;
    out->after_space = false;
    if (how == SPELL_LETTERS && category > UTF8PROC_CATEGORY_NO) /* letters, marks and numbers come first */
        return;
    int32_t codes[sizeof out->bytes / 4];
    utf8proc_option_t options = UTF8PROC_DECOMPOSE | (how == SPELL_EXACTLY ? 0 : UTF8PROC_CASEFOLD);
    utf8proc_ssize_t count = utf8proc_decompose_char(code, codes, COUNT_OF(codes), options, NULL);
    INVARIANT(count >= 0 && (size_t)count <= COUNT_OF(codes));
    for (utf8proc_ssize_t i = 0; i < count; i++)
        out->len += utf8_encode((uint32_t)codes[i], out->bytes + out->len);
}

size_t spell_character(spelling how, slice text, size_t offset, spelled *out)
{
    const uint8_t *at = (const uint8_t *)text.data + offset;
    if (*at < 0x80) {
        spell_ascii(how, text.data[offset], out);
        return offset + 1;
    }
    int32_t code = 0;
    utf8proc_ssize_t len = utf8proc_iterate(at, (utf8proc_ssize_t)(text.len - offset), &code);
    INVARIANT(len > 0);
    spell_other(how, code, out);
    return offset + (size_t)len;
}

bool spell_text(spelling how, slice source, buf *out)
{
    text_view view = {.folds = true};
    bool ok = view_extend(&view, source, true);
    spelled next = {0};
    for (size_t offset = 0; ok && offset < view.text.len;) {
        offset = spell_character(how, buf_slice(&view.text), offset, &next);
        ok = buf_add(out, next.bytes, next.len);
    }
    buf_free(&view.text);
    return ok;
}
