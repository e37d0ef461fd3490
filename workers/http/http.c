/* libcurl's callbacks only take notes, since no handle may be removed inside one. `deliver` passes the notes
 * on once libcurl has returned. */
#include "workers/http/http.h"

#include "journal/base/list.h"
#include "workers/http/retry_after.h"
#include "workers/http/transfer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { LINGER_MS = 1000 };

struct http_client {
    uv_loop_t *loop;
    CURLM *multi;
    uv_timer_t timer;
    list calls, news, watches;
};

struct http_call {
    http_client *client;
    CURL *easy; /* NULL once the call has been dropped */
    struct curl_slist *headers;
    void (*replied)(void *owner); /* NULL once called */
    void (*received)(void *owner, slice body);
    void (*ended)(void *owner, const http_outcome *outcome); /* NULL once released */
    void *owner;
    int64_t timeouts_ms[HTTP_TIMEOUT_COUNT];
    uint64_t started_ms;
    http_timeout phase, armed;
    uv_timer_t timer;
    buf arrived;
    bool has_headers, done;
    CURLcode code;
    char detail[CURL_ERROR_SIZE];
    list_link link, news_link;
};

typedef struct {
    uv_poll_t poll;
    http_client *client;
    curl_socket_t fd;
    list_link link;
} watch;

static void free_data(uv_handle_t *handle)
{
    free(handle->data);
}

/* Calls */

/* The call's memory lasts until the loop's next turn, so callers up the stack can see that it is gone. */
void http_abort(http_call *call)
{
    if (!call->easy)
        return;
    curl_multi_remove_handle(call->client->multi, call->easy);
    curl_easy_cleanup(call->easy);
    call->easy = NULL;
    curl_slist_free_all(call->headers);
    buf_free(&call->arrived);
    list_remove(&call->link);
    list_remove(&call->news_link);
    uv_close((uv_handle_t *)&call->timer, free_data);
}

static void end(http_call *call, const http_outcome *outcome)
{
    if (call->ended)
        call->ended(call->owner, outcome);
    http_abort(call);
}

static void on_timeout(uv_timer_t *timer)
{
    static const char *const MISSING[] = {"no connection within", "no reply within", "nothing more came for",
                                          "the reply did not end within"};
    http_call *call = timer->data;
    http_outcome outcome = {.ending = HTTP_TIMED_OUT, .timeout = call->armed};
    int64_t ms = call->timeouts_ms[call->armed];
    problem_set(&outcome.cause, "%s %" PRId64 " %s", MISSING[call->armed], ms % 1000 ? ms : ms / 1000,
                ms % 1000 ? "ms" : "s");
    end(call, &outcome);
}

/* Starts the clock of a phase, or leaves only that of the total if it runs out first. */
static void enter(http_call *call, http_timeout phase)
{
    int64_t wait_ms = call->timeouts_ms[phase], total_ms = call->timeouts_ms[HTTP_TOTAL];
    int64_t left_ms = total_ms - (int64_t)(uv_now(call->client->loop) - call->started_ms);
    call->phase = call->armed = phase;
    if (total_ms > 0 && (wait_ms <= 0 || left_ms < wait_ms)) {
        call->armed = HTTP_TOTAL;
        wait_ms = left_ms > 0 ? left_ms : 1;
    }
    if (wait_ms > 0)
        uv_timer_start(&call->timer, on_timeout, (uint64_t)wait_ms, 0);
    else
        uv_timer_stop(&call->timer);
}

void http_release(http_call *call)
{
    call->replied = NULL;
    call->received = NULL;
    call->ended = NULL;
    call->started_ms = uv_now(call->client->loop);
    call->timeouts_ms[HTTP_TOTAL] = LINGER_MS;
    enter(call, HTTP_IDLE);
}

/* When a reused connection closes without a reply, libcurl silently sends the request again on a new one,
 * though the server may have acted on it. This is called before each sending. */
static int before_sending(void *data, char *remote, char *local, int remote_port, int local_port)
{
    (void)remote, (void)local, (void)remote_port, (void)local_port;
    http_call *call = data;
    if (http_sent(call))
        return CURL_PREREQFUNC_ABORT;
    enter(call, HTTP_FIRST_BYTE);
    return CURL_PREREQFUNC_OK;
}

static size_t on_body(char *bytes, size_t size, size_t count, void *data)
{
    http_call *call = data;
    enter(call, HTTP_IDLE);
    list_push(&call->client->news, &call->news_link);
    return buf_add(&call->arrived, bytes, size * count) ? size * count : 0;
}

static size_t on_header(char *line, size_t size, size_t count, void *data)
{
    http_call *call = data;
    if (call->replied && size * count <= 2 && (*line == '\r' || *line == '\n') && http_status(call) >= 200) {
        call->has_headers = true;
        list_push(&call->client->news, &call->news_link);
    }
    return size * count;
}

static void deliver(http_call *call)
{
    void (*replied)(void *owner) = call->has_headers ? call->replied : NULL;
    if (replied) {
        call->replied = NULL;
        replied(call->owner);
    }
    buf arrived = call->arrived;
    call->arrived = (buf){0};
    if (arrived.len > 0 && call->received)
        call->received(call->owner, buf_slice(&arrived));
    buf_free(&arrived);
    if (!call->easy || !call->done)
        return;
    http_outcome outcome = {.ending = HTTP_COMPLETE};
    if (call->code != CURLE_OK)
        transfer_explain(call->easy, call->code, call->detail, &outcome);
    end(call, &outcome);
}

static bool add_transfer(http_call *call)
{
    return !curl_easy_setopt(call->easy, CURLOPT_PRIVATE, call) &&
           !curl_easy_setopt(call->easy, CURLOPT_ERRORBUFFER, call->detail) &&
           !curl_easy_setopt(call->easy, CURLOPT_PREREQFUNCTION, before_sending) &&
           !curl_easy_setopt(call->easy, CURLOPT_PREREQDATA, call) &&
           !curl_easy_setopt(call->easy, CURLOPT_HEADERFUNCTION, on_header) &&
           !curl_easy_setopt(call->easy, CURLOPT_HEADERDATA, call) &&
           !curl_easy_setopt(call->easy, CURLOPT_WRITEFUNCTION, on_body) &&
           !curl_easy_setopt(call->easy, CURLOPT_WRITEDATA, call) &&
           !curl_multi_add_handle(call->client->multi, call->easy);
}

http_call *http_start(http_client *client, const http_request *request, problem *why)
{
    problem_set(why, "out of memory");
    http_call *call = calloc(1, sizeof *call);
    CURL *easy = call ? curl_easy_init() : NULL;
    if (!easy) {
        free(call);
        return NULL;
    }
    uv_update_time(client->loop);
    *call = (http_call){.client = client,
                        .easy = easy,
                        .replied = request->replied,
                        .received = request->received,
                        .ended = request->ended,
                        .owner = request->owner,
                        .started_ms = uv_now(client->loop)};
    memcpy(call->timeouts_ms, request->timeouts_ms, sizeof call->timeouts_ms);
    uv_timer_init(client->loop, &call->timer);
    call->timer.data = call;
    list_push(&client->calls, &call->link);
    enter(call, HTTP_CONNECT);
    if (transfer_configure(easy, request, &call->headers, why) && add_transfer(call))
        return call;
    http_abort(call);
    return NULL;
}

bool http_sent(const http_call *call)
{
    return call->phase != HTTP_CONNECT;
}

int http_status(const http_call *call)
{
    long status = 0;
    (void)curl_easy_getinfo(call->easy, CURLINFO_RESPONSE_CODE, &status);
    return (int)status;
}

const char *http_header(const http_call *call, const char *name)
{
    struct curl_header *header = NULL;
    return curl_easy_header(call->easy, name, 0, CURLH_HEADER, -1, &header) == CURLHE_OK ? header->value
                                                                                         : NULL;
}

bool http_next_header(const http_call *call, void **cursor, const char **name, const char **value)
{
    struct curl_header *header = *cursor = curl_easy_nextheader(call->easy, CURLH_HEADER, -1, *cursor);
    if (header) {
        *name = header->name;
        *value = header->value;
    }
    return header != NULL;
}

int64_t http_retry_after_ms(const http_call *call)
{
    return retry_after_ms(http_header(call, "retry-after-ms"), http_header(call, "retry-after"),
                          http_header(call, "date"), (int64_t)time(NULL) * 1000);
}

/* Driving libcurl */

static void act(http_client *client, curl_socket_t fd, int events)
{
    int count = 0;
    (void)curl_multi_socket_action(client->multi, fd, events, &count);
    for (CURLMsg *message; (message = curl_multi_info_read(client->multi, &count));) {
        char *data = NULL;
        (void)curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &data);
        http_call *call = (http_call *)(void *)data;
        call->done = true;
        call->code = message->data.result;
        list_push(&client->news, &call->news_link);
    }
    for (http_call *call; (call = LIST_POP(&client->news, http_call, news_link));)
        deliver(call);
}

static void on_ready(uv_poll_t *poll, int status, int events)
{
    watch *w = poll->data;
    /* After an error libuv reports no more events. Reading and writing let libcurl see which error it was. */
    if (status < 0)
        events = UV_READABLE | UV_WRITABLE;
    act(w->client, w->fd,
        (events & UV_READABLE ? CURL_CSELECT_IN : 0) | (events & UV_WRITABLE ? CURL_CSELECT_OUT : 0));
}

static void on_timer(uv_timer_t *timer)
{
    act(timer->data, CURL_SOCKET_TIMEOUT, 0);
}

static int set_timer(CURLM *multi, long wait_ms, void *data)
{
    (void)multi;
    http_client *client = data;
    if (wait_ms < 0)
        uv_timer_stop(&client->timer);
    else
        uv_timer_start(&client->timer, on_timer, (uint64_t)wait_ms, 0);
    return 0;
}

static void close_watch(watch *w)
{
    list_remove(&w->link);
    uv_close((uv_handle_t *)&w->poll, free_data);
}

static watch *open_watch(http_client *client, curl_socket_t fd)
{
    watch *w = calloc(1, sizeof *w);
    if (!w || uv_poll_init_socket(client->loop, &w->poll, fd) != 0) {
        free(w);
        return NULL;
    }
    w->poll.data = w;
    w->client = client;
    w->fd = fd;
    list_push(&client->watches, &w->link);
    curl_multi_assign(client->multi, fd, w);
    return w;
}

/* Reporting a failure here would end every transfer. A socket that cannot be watched meets a timeout. */
static int set_watch(CURL *easy, curl_socket_t fd, int wanted, void *client, void *assigned)
{
    (void)easy;
    if (wanted == CURL_POLL_REMOVE) {
        if (assigned)
            close_watch(assigned);
        return 0;
    }
    watch *w = assigned ? assigned : open_watch(client, fd);
    if (w)
        uv_poll_start(&w->poll,
                      (wanted & CURL_POLL_IN ? UV_READABLE : 0) | (wanted & CURL_POLL_OUT ? UV_WRITABLE : 0),
                      on_ready);
    return 0;
}

http_client *http_open(uv_loop_t *loop)
{
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        return NULL;
    http_client *client = calloc(1, sizeof *client);
    CURLM *multi = client ? curl_multi_init() : NULL;
    if (!multi) {
        free(client);
        curl_global_cleanup();
        return NULL;
    }
    client->loop = loop;
    client->multi = multi;
    uv_timer_init(loop, &client->timer);
    client->timer.data = client;
    curl_multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, set_watch);
    curl_multi_setopt(multi, CURLMOPT_SOCKETDATA, client);
    curl_multi_setopt(multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(multi, CURLMOPT_TIMERDATA, client);
    return client;
}

void http_close(http_client *client)
{
    if (!client)
        return;
    LIST_EACH(&client->calls, http_call, link, call)
        http_abort(call);
    curl_multi_cleanup(client->multi);
    LIST_EACH(&client->watches, watch, link, w)
        close_watch(w);
    uv_close((uv_handle_t *)&client->timer, free_data);
    curl_global_cleanup();
}
