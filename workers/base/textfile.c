#include "workers/base/textfile.h"

#include "engine/value/utf8.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Returns an errno, or 0. */
static int read_all(int fd, size_t max_bytes, buf *text)
{
    struct stat file;
    if (fstat(fd, &file) == 0 && S_ISREG(file.st_mode) && (uint64_t)file.st_size > max_bytes)
        return EFBIG;
    char piece[16384];
    for (;;) {
        ssize_t len = read(fd, piece, sizeof piece);
        if (len == 0)
            return 0;
        if (len < 0 && errno != EINTR)
            return errno;
        if (len > 0 && (size_t)len > max_bytes - text->len)
            return EFBIG;
        if (len > 0 && !buf_add(text, piece, (size_t)len))
            return ENOMEM;
    }
}

/* After EILSEQ, `text` is what came before the damage. */
static int convert_utf16(buf *text)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return errno;
    buf converted = {0};
    size_t left = text->len, room = text->len / 2 * 3;
    char *from = text->data, *to = buf_extend(&converted, room);
    int error = !to ? ENOMEM : iconv(converter, &from, &left, &to, &room) == (size_t)-1 ? EILSEQ : 0;
    iconv_close(converter);
    if (to)
        buf_truncate(&converted, converted.len - room);
    buf_free(text);
    *text = converted;
    return error;
}

const char *textfile_name(const char *path)
{
    return strcmp(path, "-") == 0 ? "standard input" : path;
}

val textfile_read(arena *a, const char *path, size_t max_bytes, buf *text)
{
    bool standard = strcmp(path, "-") == 0;
    const char *name = textfile_name(path);
    int fd = standard ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    int error = fd < 0 ? errno : read_all(fd, max_bytes, text);
    if (fd >= 0 && !standard)
        close(fd);
    if (!error &&
        (slice_starts_with(buf_slice(text), "\xFF\xFE") || slice_starts_with(buf_slice(text), "\xFE\xFF")))
        error = convert_utf16(text);
    if (error == ENOMEM)
        return val_out_of_memory();
    if (error == EFBIG)
        return val_fail(a, "limit", "%s: it is larger than the limit of %zu MiB", name, max_bytes >> 20);
    if (error == EILSEQ)
        return val_fail(a, "invalid", "%s:%zu: its UTF-16 is damaged; save it as UTF-8", name,
                        textfile_lines_before(buf_slice(text), text->len) + 1);
    if (error)
        return val_fail(a, "invalid", "%s: cannot read it: %s", name, strerror(error));
    if (slice_starts_with(buf_slice(text), UTF8_MARK))
        buf_drop_front(text, 3);
    if (memchr(buf_slice(text).data, '\0', text->len < 4 ? text->len : 4))
        return val_fail(a, "invalid", "%s: it is not UTF-8 text; save it as UTF-8", name);
    return NULL;
}

slice textfile_next_line(slice *text)
{
    slice line = {text->data, 0};
    while (line.len < text->len && text->data[line.len] != '\n' && text->data[line.len] != '\r')
        line.len++;
    *text = slice_from(*text, line.len);
    if (text->len > 0)
        *text = slice_from(*text, text->len > 1 && memcmp(text->data, "\r\n", 2) == 0 ? 2 : 1);
    return line;
}

size_t textfile_lines_before(slice text, size_t offset)
{
    size_t lines = 0;
    const char *place = text.data + offset;
    for (slice line = textfile_next_line(&text); text.data > line.data + line.len && text.data <= place;
         line = textfile_next_line(&text))
        lines++;
    return lines;
}
