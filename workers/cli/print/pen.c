#include "workers/cli/print/pen.h"

#include "engine/value/json.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <utf8proc.h>

enum { FILE_COLUMNS = 110, FALLBACK_COLUMNS = 80, CUT_MARK_COLUMNS = 3 };

static const char *const INK_CODES[] = {
    [INK_DIM] = "\033[2m",   [INK_BOLD] = "\033[1m", [INK_GOOD] = "\033[32m",
    [INK_WARN] = "\033[33m", [INK_BAD] = "\033[31m", [INK_COMMAND] = "\033[36m"};

/* One character, as it will be written. */
typedef struct {
    size_t taken; /* bytes of the source */
    size_t columns;
    char escape[12]; /* empty if the source is written as it is */
} glyph;

/* Controls, and the marks that reorder text or break lines, which could disguise what someone approves. */
static bool is_unsafe(int32_t code)
{
    return code < 0x20 || (code >= 0x7F && code <= 0x9F) || (code >= 0x2028 && code <= 0x202E) ||
           (code >= 0x2066 && code <= 0x2069);
}

static glyph next_glyph(slice text)
{
    unsigned char first = (unsigned char)text.data[0];
    glyph g = {.taken = 1, .columns = 1};
    if (first >= 0x20 && first < 0x7F)
        return g;
    utf8proc_int32_t code = 0;
    utf8proc_ssize_t len =
        utf8proc_iterate((const utf8proc_uint8_t *)text.data, (utf8proc_ssize_t)text.len, &code);
    if (len > 0)
        g.taken = (size_t)len;
    if (len <= 0)
        (void)snprintf(g.escape, sizeof g.escape, "\\x%02x", first);
    else if (code == '\n' || code == '\t' || code == '\r')
        (void)snprintf(g.escape, sizeof g.escape, "\\%c", code == '\n' ? 'n' : code == '\t' ? 't' : 'r');
    else if (is_unsafe(code))
        (void)snprintf(g.escape, sizeof g.escape, "\\u%04x", (unsigned)code);
    g.columns = g.escape[0] ? strlen(g.escape) : (size_t)utf8proc_charwidth(code);
    return g;
}

/* Walks as much of `text` as fits in `width`, appending it to `out` if there is one. Returns its columns, and
 * leaves the rest in `text`. */
static size_t take(buf *out, slice *text, size_t width)
{
    size_t columns = 0;
    const char *plain = text->data;
    while (text->len > 0) {
        glyph g = next_glyph(*text);
        if (g.columns > width - columns)
            break;
        if (out && g.escape[0]) {
            buf_add(out, plain, (size_t)(text->data - plain));
            buf_add_str(out, g.escape);
            plain = text->data + g.taken;
        }
        columns += g.columns;
        *text = (slice){text->data + g.taken, text->len - g.taken};
    }
    if (out)
        buf_add(out, plain, (size_t)(text->data - plain));
    return columns;
}

size_t pen_measure(slice text)
{
    return take(NULL, &text, SIZE_MAX);
}

pen pen_open(FILE *file)
{
    const char *term = getenv("TERM");
    const char *no_colour = getenv("NO_COLOR");
    bool terminal = isatty(fileno(file));
    bool dumb = term && strcmp(term, "dumb") == 0;
    return (pen){
        .file = file, .terminal = terminal, .colour = terminal && !dumb && !(no_colour && *no_colour)};
}

static void write_line(pen *p)
{
    if (p->line.failed) {
        p->lost = true;
        buf_free(&p->line);
    }
    if (p->line.len > 0 && fwrite(p->line.data, 1, p->line.len, p->file) != p->line.len)
        p->lost = true;
    buf_truncate(&p->line, 0);
}

void pen_flush(pen *p)
{
    write_line(p);
    if (fflush(p->file) != 0)
        p->lost = true;
}

bool pen_close(pen *p)
{
    pen_flush(p);
    buf_free(&p->line);
    return !p->lost && !ferror(p->file);
}

size_t pen_width(const pen *p)
{
    struct winsize size = {0};
    if (!p->terminal)
        return FILE_COLUMNS;
    return ioctl(fileno(p->file), TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : FALLBACK_COLUMNS;
}

static void write_inked(pen *p, ink tone, slice text, size_t width)
{
    bool inked = p->colour && tone != INK_PLAIN && text.len > 0;
    if (inked)
        buf_add_str(&p->line, INK_CODES[tone]);
    p->column += take(&p->line, &text, width);
    if (inked)
        buf_add_str(&p->line, "\033[0m");
}

void pen_fit(pen *p, ink tone, slice text, size_t width)
{
    slice rest = text;
    take(NULL, &rest, width);
    if (rest.len == 0) {
        write_inked(p, tone, text, width);
    } else if (width >= CUT_MARK_COLUMNS) {
        write_inked(p, tone, text, width - CUT_MARK_COLUMNS);
        write_inked(p, INK_DIM, slice_of("..."), CUT_MARK_COLUMNS);
    }
}

PRINTF_LIKE(3, 0) static void put_formatted(pen *p, ink tone, const char *format, va_list args)
{
    buf text = {0};
    if (!buf_vprintf(&text, format, args))
        p->lost = true;
    write_inked(p, tone, buf_slice(&text), SIZE_MAX);
    buf_free(&text);
}

void pen_put(pen *p, ink tone, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    put_formatted(p, tone, format, args);
    va_end(args);
}

void pen_line(pen *p, ink tone, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    put_formatted(p, tone, format, args);
    va_end(args);
    pen_end(p);
}

void pen_pad(pen *p, size_t column)
{
    for (; p->column < column; p->column++)
        buf_add(&p->line, " ", 1);
}

void pen_end(pen *p)
{
    buf_add(&p->line, "\n", 1);
    p->column = 0;
    write_line(p);
}

void pen_finish_line(pen *p)
{
    if (p->column > 0)
        pen_end(p);
}

void pen_erase(pen *p)
{
    if (p->colour) {
        buf_add_str(&p->line, "\r\033[K");
    } else if (p->terminal && p->column > 0) {
        size_t used = p->column;
        buf_add(&p->line, "\r", 1);
        p->column = 0;
        pen_pad(p, used);
        buf_add(&p->line, "\r", 1);
    }
    p->column = 0;
}

void pen_block(pen *p, ink tone, slice text, size_t indent)
{
    while (text.len > 0) {
        size_t len = 0;
        while (len < text.len && text.data[len] != '\n' && text.data[len] != '\t')
            len++;
        bool ends_line = len < text.len && text.data[len] == '\n';
        size_t shown = ends_line && len > 0 && text.data[len - 1] == '\r' ? len - 1 : len;
        if (shown > 0 || !ends_line)
            pen_pad(p, indent);
        write_inked(p, tone, (slice){text.data, shown}, SIZE_MAX);
        if (len == text.len)
            return;
        if (ends_line) {
            pen_end(p);
        } else {
            buf_add(&p->line, "\t", 1);
            p->column += 8 - p->column % 8;
        }
        text = (slice){text.data + len + 1, text.len - len - 1};
    }
}

/* Indents it if one line would be longer than `width`. */
static void write_json(pen *p, val v, size_t width, size_t indent)
{
    buf text = {0};
    json_write(&text, v, JSON_COMPACT);
    if (text.len + indent > width) {
        buf_truncate(&text, 0);
        json_write(&text, v, JSON_INDENTED);
    }
    p->lost |= text.failed;
    pen_block(p, INK_PLAIN, buf_slice(&text), indent);
    buf_free(&text);
}

void pen_value(pen *p, val v, size_t indent)
{
    if (val_kind_of(v) == VAL_STR)
        pen_block(p, INK_PLAIN, val_slice(v), indent);
    else
        write_json(p, v, pen_width(p), indent);
    pen_finish_line(p);
}

void pen_result(pen *p, val v)
{
    slice text = val_slice(v);
    if (val_kind_of(v) != VAL_STR) {
        pen_json(p, v);
    } else if (p->terminal) {
        pen_value(p, v, 0);
    } else {
        buf_add(&p->line, text.data, text.len - (text.len > 0 && text.data[text.len - 1] == '\n'));
        pen_end(p);
    }
}

void pen_json(pen *p, val v)
{
    write_json(p, v, p->terminal ? pen_width(p) : SIZE_MAX, 0);
    pen_end(p);
}

void pen_json_line(pen *p, val v)
{
    write_json(p, v, SIZE_MAX, 0);
    pen_end(p);
}

void pen_json_begin(pen *p, val object, const char *key)
{
    buf text = {0};
    json_write(&text, object, JSON_COMPACT);
    if (!text.failed)
        buf_truncate(&text, text.len - strlen("}"));
    buf_printf(&text, ",\"%s\":", key);
    p->lost |= text.failed;
    pen_block(p, INK_PLAIN, buf_slice(&text), 0);
    buf_free(&text);
}

void pen_json_item(pen *p, val v, size_t index)
{
    pen_line(p, INK_PLAIN, index == 0 ? "[" : ",");
    write_json(p, v, SIZE_MAX, 0);
}

void pen_json_end(pen *p, size_t count)
{
    pen_finish_line(p);
    pen_line(p, INK_PLAIN, count == 0 ? "[]" : "]");
}

void pen_json_items(pen *p, val items, size_t count)
{
    for (size_t i = 0; i < count; i++)
        pen_json_item(p, val_at(items, i), i);
    pen_json_end(p, count);
}
