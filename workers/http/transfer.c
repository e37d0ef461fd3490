#include "workers/http/transfer.h"

#include <arpa/inet.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* A child that inherited the socket would keep it open after an abort. */
static curl_socket_t open_socket(void *unused, curlsocktype purpose, struct curl_sockaddr *address)
{
    (void)unused;
    (void)purpose;
    return socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
}

static bool is_loopback(const char *url)
{
    CURLU *parsed = curl_url();
    char *host = NULL;
    struct in_addr address;
    bool loopback = parsed && curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK &&
                    curl_url_get(parsed, CURLUPART_HOST, &host, 0) == CURLUE_OK &&
                    (strcasecmp(host, "localhost") == 0 || strcmp(host, "[::1]") == 0 ||
                     (inet_pton(AF_INET, host, &address) == 1 && ntohl(address.s_addr) >> 24 == 127));
    curl_free(host);
    curl_url_cleanup(parsed);
    return loopback;
}

static bool add_header(struct curl_slist **headers, const char *line)
{
    struct curl_slist *longer = curl_slist_append(*headers, line);
    if (longer)
        *headers = longer;
    return longer != NULL;
}

static bool list_headers(const http_request *request, struct curl_slist **headers, problem *why)
{
    /* Without this, a large body waits a second for a "100 Continue" that many servers never send. */
    bool added = add_header(headers, "Expect:");
    for (const char *const *line = request->headers; added && line && *line; line++) {
        if (strpbrk(*line, "\r\n"))
            return problem_set(why, "the header %.*s holds a line break", (int)strcspn(*line, ":\r\n"),
                               *line);
        added = add_header(headers, *line);
    }
    return added || problem_set(why, "out of memory");
}

bool transfer_configure(CURL *easy, const http_request *request, struct curl_slist **headers, problem *why)
{
    if (!list_headers(request, headers, why))
        return false;
    const char *authorities = getenv("SSL_CERT_FILE");
    bool failed = curl_easy_setopt(easy, CURLOPT_URL, request->url) ||
                  curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https") ||
                  curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1) ||
                  curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request->method) ||
                  curl_easy_setopt(easy, CURLOPT_NOBODY, (long)(strcmp(request->method, "HEAD") == 0)) ||
                  curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L) ||
                  curl_easy_setopt(easy, CURLOPT_HTTPHEADER, *headers) ||
                  curl_easy_setopt(easy, CURLOPT_USERAGENT, "pawl") ||
                  curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L) ||
                  curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L) ||
                  curl_easy_setopt(easy, CURLOPT_OPENSOCKETFUNCTION, open_socket) ||
                  /* Our own timer keeps every timeout. */
                  curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, (long)INT_MAX) ||
                  /* Or an abort would block the loop until a DNS look-up returns. */
                  curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
    if (!failed && is_loopback(request->url))
        failed = curl_easy_setopt(easy, CURLOPT_NOPROXY, "*");
    if (!failed && authorities && *authorities)
        failed = curl_easy_setopt(easy, CURLOPT_CAINFO, authorities);
    if (!failed && request->body.data)
        failed = curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body.len) ||
                 curl_easy_setopt(easy, CURLOPT_COPYPOSTFIELDS, request->body.data);
    return !failed ||
           problem_set(why, "libcurl refused the request: it is out of memory, or older than 7.87");
}

void transfer_explain(CURL *easy, CURLcode code, const char *detail, http_outcome *outcome)
{
    long error = 0;
    (void)curl_easy_getinfo(easy, CURLINFO_OS_ERRNO, &error);
    bool lasting = code == CURLE_UNSUPPORTED_PROTOCOL || code == CURLE_URL_MALFORMAT ||
                   code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE;
    outcome->ending = lasting ? HTTP_UNUSABLE : HTTP_BROKEN;
    if (code == CURLE_COULDNT_CONNECT && error != 0)
        problem_set(&outcome->cause, "%s", uv_strerror(uv_translate_sys_error((int)error)));
    else if (code == CURLE_GOT_NOTHING || code == CURLE_ABORTED_BY_CALLBACK)
        problem_set(&outcome->cause, "the server closed the connection without a reply");
    else if (code == CURLE_PARTIAL_FILE)
        problem_set(&outcome->cause, "the server closed the connection in the middle of its reply");
    else if (code == CURLE_WRITE_ERROR)
        problem_set(&outcome->cause, "out of memory");
    else
        problem_set(&outcome->cause, "%s", *detail ? detail : curl_easy_strerror(code));
}
