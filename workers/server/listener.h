/* The socket that the server listens on. */
#pragma once

#include "engine/value/value.h"

#include <netinet/in.h>

#define USUAL_ADDRESS "127.0.0.1:7295"

typedef struct {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    };
    const char *host; /* as a URL has it */
    bool loopback;
    int fd, port; /* once it is open */
} listener;

/* HOST:PORT, or a port alone. The host is an IP address or `localhost`. Both return NULL or a failure. */
val listener_parse(arena *a, const char *text, listener *l);
val listener_open(arena *a, listener *l);
