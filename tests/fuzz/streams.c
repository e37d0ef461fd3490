/* What model servers and MCP servers send. However the network cuts a stream, it must read the same. */
#include "engine/value/json.h"
#include "engine/value/utf8.h"
#include "journal/base/limits.h"
#include "tests/fuzz/fuzz.h"
#include "workers/http/retry_after.h"
#include "workers/mcp/content.h"
#include "workers/model/diagnose.h"
#include "workers/model/wire/decoder.h"

static slice take_piece(slice *rest, size_t most)
{
    slice piece = {rest->data, most < rest->len ? most : rest->len};
    *rest = slice_from(*rest, piece.len);
    return piece;
}

static val with_event(arena *a, val events, const sse_reader *r, sse_event event)
{
    return val_append(a, events,
                      VAL_LIST_OF(a, val_bytes(a, event.name), val_bytes(a, event.data),
                                  val_bytes(a, buf_slice(&r->last_id)), val_int(a, r->retry_ms)));
}

static val read_events(arena *a, slice stream, size_t piece_bytes)
{
    sse_reader r = {0};
    sse_event event;
    val events = NULL;
    while (stream.len > 0)
        for (slice piece = take_piece(&stream, piece_bytes); sse_next(&r, &piece, &event);)
            events = with_event(a, events, &r, event);
    if (sse_last(&r, &event))
        events = with_event(a, events, &r, event);
    REQUIRE(r.retry_ms >= 0 && !sse_failed(&r));
    sse_free(&r);
    return events;
}

void fuzz_sse(arena *a, slice input)
{
    val whole = read_events(a, input, SIZE_MAX);
    REQUIRE(identical(a, whole, read_events(a, input, 1)));
    REQUIRE(identical(a, whole, read_events(a, input, 2 + input.len % 11)));
}

static val read_reply(arena *a, const wire *format, slice body, size_t piece_bytes)
{
    val settings = val_object(a, "provider", val_str(a, "openai"), "name", val_str(a, "m"), NULL);
    reply r = {a, val_object(a, "model", settings, "messages", val_list(a, NULL, 0), NULL)};
    decoder d = {format, &r};
    while (body.len > 0 && !r.error && !r.ended)
        decoder_add(&d, take_piece(&body, piece_bytes));
    decoder_end(&d);
    model_usage usage = reply_usage(&r, 100);
    REQUIRE(usage.input >= 0 && usage.output >= 0 && usage.cache_read >= 0 && usage.cache_write >= 0);
    val result = val_null();
    if (r.error) {
        const char *why = diagnose(a, &(server_error){settings, .status = 200, .error = r.error}).text;
        REQUIRE(why && *why && !strchr(why, '\n'));
        result = val_str(a, why);
    } else if (!reply_looks_cut(&r)) {
        result = reply_message(&r, format->extra(&r));
        slice content = val_slice(val_get(result, "content"));
        REQUIRE(utf8_valid_len(content) == content.len);
    }
    decoder_reset(&d);
    reply_free(&r);
    return VAL_LIST_OF(a, result, val_int(a, usage.input), val_int(a, usage.output));
}

void fuzz_reply(arena *a, slice input)
{
    const wire *const formats[] = {&WIRE_OPENAI, &WIRE_ANTHROPIC};
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        REQUIRE(identical(a, read_reply(a, formats[i], input, SIZE_MAX),
                          read_reply(a, formats[i], input, 1 + input.len % 7)));
}

/* One message, read as a page of tools, as a tool's result, and as a request. */
void fuzz_mcp(arena *a, slice input)
{
    val message = json_parse(a, input), page = val_get(message, "tools");
    if (val_failed(message))
        return;
    val listing = content_add_tools(a, NULL, page, true);
    require_explained(listing);
    REQUIRE(val_failed(listing) || val_equal(listing, content_add_tools(a, listing, page, true)));
    slice text = val_slice(content_text(a, message));
    REQUIRE(utf8_valid_len(text) == text.len);
    require_explained(content_answer(a, message, val_object(a, "elicitation", val_str(a, "defaults"), NULL)));
}

/* The three headers, one a line. */
void fuzz_retry_after(arena *a, slice input)
{
    const char *headers[3];
    for (size_t i = 0; i < COUNT_OF(headers); i++) {
        slice line = take_line(a, &input);
        headers[i] = line.len > 0 ? line.data : NULL;
    }
    int64_t wait_ms = retry_after_ms(headers[0], headers[1], headers[2], INT64_C(1800000000000));
    REQUIRE(wait_ms >= 0 && wait_ms <= LIMIT_RETRY_AFTER_MS);
}
