#include "tests/workers/canned.h"

#include "engine/value/json.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    canned *server;
    uv_tcp_t tcp;
    uv_timer_t timer;
    buf request;
    const canned_reply *reply;
    slice unsent;
    list_link link;
} connection;

static list servers, connections;

static void drop(connection *c)
{
    list_remove(&c->link);
    buf_free(&c->request);
    uv_close((uv_handle_t *)&c->tcp, NULL);
    uv_close((uv_handle_t *)&c->timer, NULL);
}

static size_t send_some(connection *c, slice bytes)
{
    uv_buf_t piece = uv_buf_init((char *)bytes.data, (unsigned)bytes.len);
    int sent = uv_try_write((uv_stream_t *)&c->tcp, &piece, 1);
    return sent > 0 ? (size_t)sent : 0;
}

static void send_body(uv_timer_t *timer)
{
    connection *c = timer->data;
    size_t most = c->reply->piece_bytes;
    size_t sent = send_some(c, (slice){c->unsent.data, most && most < c->unsent.len ? most : c->unsent.len});
    c->unsent = (slice){c->unsent.data + sent, c->unsent.len - sent};
    if (c->unsent.len > 0)
        uv_timer_start(timer, send_body, 1, 0);
    else if (c->reply->then == THEN_CLOSE)
        drop(c);
}

static void respond(connection *c, const canned_reply *reply)
{
    c->reply = reply;
    c->unsent = slice_of(reply->body ? quoted(reply->body) : "");
    if (reply->body)
        send_some(c, slice_of(text("HTTP/1.1 %d X\r\n%s%s\r\n\r\n", reply->status ? reply->status : 200,
                                   reply->headers ? reply->headers : "",
                                   reply->then == THEN_KEEP ? text("Content-Length: %zu", c->unsent.len)
                                                            : "Connection: close")));
    send_body(&c->timer);
}

static void look_for_request(connection *c)
{
    canned *s = c->server;
    const char *head = buf_slice(&c->request).data, *end = strstr(head, "\r\n\r\n");
    const char *length = strcasestr(head, "content-length:");
    if (!end || !length || strlen(end + 4) < strtoul(length + strlen("content-length:"), NULL, 10))
        return;
    assert_true(s->requests < CANNED_MOST);
    size_t number = s->requests++;
    s->heads[number] = arena_copy(&test_arena, head, (size_t)(end + 2 - head));
    s->bodies[number] = json_parse(&test_arena, slice_of(end + 4));
    buf_truncate(&c->request, 0);
    respond(c, &s->replies[number < s->reply_count ? number : s->reply_count - 1]);
}

static void give_room(uv_handle_t *handle, size_t wanted, uv_buf_t *room)
{
    (void)handle, (void)wanted;
    static char bytes[64 * 1024];
    *room = uv_buf_init(bytes, sizeof bytes);
}

static void on_read(uv_stream_t *stream, ssize_t len, const uv_buf_t *room)
{
    connection *c = stream->data;
    if (len < 0) {
        c->server->hang_ups++;
        drop(c);
        return;
    }
    allocations_spared = true;
    buf_add(&c->request, room->base, (size_t)len);
    look_for_request(c);
    allocations_spared = false;
}

static void on_connection(uv_stream_t *listener, int status)
{
    assert_int_equal(status, 0);
    allocations_spared = true;
    connection *c = ARENA_NEW(&test_arena, connection);
    allocations_spared = false;
    c->server = listener->data;
    c->server->connections++;
    uv_tcp_init(&test_loop, &c->tcp);
    uv_timer_init(&test_loop, &c->timer);
    c->tcp.data = c->timer.data = c;
    list_push(&connections, &c->link);
    assert_int_equal(uv_accept(listener, (uv_stream_t *)&c->tcp), 0);
    uv_tcp_nodelay(&c->tcp, 1);
    uv_read_start((uv_stream_t *)&c->tcp, give_room, on_read);
}

canned *canned_open(const canned_reply *replies, size_t count)
{
    (void)signal(SIGPIPE, SIG_IGN);
    canned *s = ARENA_NEW(&test_arena, canned);
    struct sockaddr_in address;
    int size = sizeof address;
    uv_ip4_addr("127.0.0.1", 0, &address);
    uv_tcp_init(&test_loop, &s->listener);
    s->listener.data = s;
    list_push(&servers, &s->link);
    assert_int_equal(uv_tcp_bind(&s->listener, (struct sockaddr *)&address, 0), 0);
    assert_int_equal(uv_tcp_getsockname(&s->listener, (struct sockaddr *)&address, &size), 0);
    s->port = ntohs(address.sin_port);
    s->reply_count = count;
    if (count == 0)
        return s;
    memcpy(s->replies, replies, count * sizeof *replies);
    assert_int_equal(uv_listen((uv_stream_t *)&s->listener, CANNED_MOST, on_connection), 0);
    return s;
}

void canned_close_all(void)
{
    LIST_EACH(&connections, connection, link, c)
        drop(c);
    for (canned *s; (s = LIST_POP(&servers, canned, link));)
        uv_close((uv_handle_t *)&s->listener, NULL);
}

trial *canned_prepare(const canned *server, const char *settings, const char *input)
{
    return trial_new(
        EFFECT_MODEL,
        json("{'model': {'provider': 'openai', 'name': 'm', 'base_url': 'http://127.0.0.1:%d/v1',"
             "'price': {'input': 1, 'output': 2}%s%s}, 'messages': [{'role': 'user', 'content': 'hi'}]%s%s}",
             server->port, *settings ? "," : "", settings, *input ? "," : "", input));
}

trial *canned_start(const canned *server, const char *settings, const char *input)
{
    trial *t = canned_prepare(server, settings, input);
    models_start(test_models, &t->effect);
    return t;
}

trial *canned_ask(const canned *server, const char *settings, const char *input)
{
    return trial_wait(canned_start(server, settings, input));
}
