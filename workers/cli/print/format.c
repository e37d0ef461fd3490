#include "workers/cli/print/format.h"

#include "engine/value/json.h"
#include "sdk/value/frame.h"
#include "sdk/value/text.h"
#include "workers/base/clock.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <time.h>

enum { SECOND_MS = 1000, MINUTE_MS = 60 * SECOND_MS };

PRINTF_LIKE(1, 2) static label label_of(const char *format, ...)
{
    label made;
    va_list args;
    va_start(args, format);
    (void)vsnprintf(made.text, sizeof made.text, format, args);
    va_end(args);
    return made;
}

static label label_from(void (*add)(buf *out, int64_t amount), int64_t amount)
{
    buf text = {0};
    add(&text, amount);
    label made = label_of("%s", text.failed ? "?" : buf_slice(&text).data);
    buf_free(&text);
    return made;
}

label format_duration(int64_t duration_ms)
{
    return duration_ms > 0 ? label_from(text_add_duration, duration_ms) : label_of("0ms");
}

label format_time(int64_t time_ms)
{
    label made = {"?"};
    time_t seconds = (time_t)(time_ms / SECOND_MS);
    struct tm parts;
    if (localtime_r(&seconds, &parts))
        (void)strftime(made.text, sizeof made.text, "%Y-%m-%d %H:%M:%S", &parts);
    return made;
}

label format_distance(int64_t time_ms)
{
    int64_t ahead_ms = time_ms - clock_now_ms();
    int64_t ms = ahead_ms < 0 ? -ahead_ms : ahead_ms;
    label span =
        ms < MINUTE_MS ? label_of("%" PRId64 "s", (ms + SECOND_MS / 2) / SECOND_MS) : format_duration(ms);
    return ahead_ms > 0 ? label_of("in %s", span.text) : label_of("%s ago", span.text);
}

label format_cost(int64_t micro_dollars)
{
    return label_from(text_add_money, micro_dollars);
}

label format_count(int64_t count, const char *noun)
{
    return label_of("%" PRId64 " %s%s", count, noun, count == 1 ? "" : "s");
}

ink format_ink(const char *status)
{
    static const struct {
        const char *status;
        ink tone;
    } INKS[] = {{"completed", INK_GOOD}, {"done", INK_GOOD},       {"failed", INK_BAD},
                {"diverged", INK_BAD},   {"quarantined", INK_BAD}, {"cancelled", INK_DIM},
                {"dropped", INK_DIM},    {"running", INK_COMMAND}, {"queued", INK_COMMAND}};
    for (size_t i = 0; i < COUNT_OF(INKS); i++)
        if (strcmp(status, INKS[i].status) == 0)
            return INKS[i].tone;
    return INK_WARN;
}

const char *format_member(val object, const char *key)
{
    return val_str_or(val_get(object, key), "");
}

slice format_value(val v)
{
    if (val_failed(v))
        return slice_of(val_failure_message(v));
    if (val_kind_of(v) != VAL_STR)
        return val_slice(json_text(frame_arena(), v));
    slice text = val_slice(v);
    while (text.len > 0 && isspace((unsigned char)text.data[text.len - 1]))
        text.len--;
    return text;
}
