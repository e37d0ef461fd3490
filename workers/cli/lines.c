#include "workers/cli/lines.h"

#include "engine/value/json.h"
#include "engine/value/utf8.h"
#include "journal/base/limits.h"
#include "workers/base/textfile.h"

#include <string.h>

static bool next_filled(lines *file, slice *line)
{
    while (file->rest.len > 0) {
        *line = textfile_next_line(&file->rest);
        file->number++;
        /* Files that were joined with cat keep their marks. */
        *line = utf8_without_mark(*line);
        if (strspn(line->data, " \t") < line->len)
            return true;
    }
    return false;
}

/* Some lines of indented JSON are values by themselves, and must not be taken for jobs. */
static bool is_indented_json(lines file)
{
    slice first;
    if (!next_filled(&file, &first))
        return false;
    arena scratch = {0};
    bool indented =
        val_failed(json_parse(&scratch, first)) && (strspn(first.data, " \t[{") == first.len ||
                                                    !val_failed(json_parse(&scratch, buf_slice(&file.text))));
    arena_free(&scratch);
    return indented;
}

val lines_open(arena *a, const char *path, lines *file)
{
    *file = (lines){.name = textfile_name(path)};
    val failure = textfile_read(a, path, LIMIT_BATCH_BYTES, &file->text);
    file->rest = buf_slice(&file->text);
    if (!failure && is_indented_json(*file))
        return val_fail(
            a, "invalid",
            "%s: its JSON spans several lines; put each input on one, as `jq -c` does (`jq -c '.[]'` "
            "for a list)",
            file->name);
    return failure;
}

val lines_next(arena *a, lines *file, slice *text)
{
    static const char PLACE[] = "line 1, ";
    if (!next_filled(file, text))
        return NULL;
    val v = json_parse(a, *text);
    if (!val_failed(v))
        return v;
    const char *why = val_failure_message(v);
    if (strncmp(why, PLACE, strlen(PLACE)) == 0)
        why += strlen(PLACE);
    bool is_prose = !strchr("{[\"", text->data[strspn(text->data, " \t")]);
    return val_fail(a, "invalid", "%s:%zu: %s%s", file->name, file->number, why,
                    is_prose ? "; each line is JSON, so put text in double quotes" : "");
}

void lines_close(lines *file)
{
    buf_free(&file->text);
}
