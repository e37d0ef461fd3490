/* openapi.yaml is the routing table, and what requests are checked against, so it cannot drift from the
 * server. To add a route, describe it there and list its function in routes.c. These return NULL or a
 * failure. */
#pragma once

#include "workers/server/exchange.h"

val routes_load(arena *a, val *spec);
val routes_find(exchange *x, const char *method, const char *url);
val routes_read_parameters(exchange *x);
val routes_read_body(exchange *x);

/* For routes */

const char *route_text(const exchange *x, const char *parameter); /* NULL if it is absent */
size_t route_count(const exchange *x, const char *parameter);
const char *route_member(const exchange *x, const char *key); /* a string of the body, or NULL */
/* The items that "offset" and "limit" choose. */
val route_page(exchange *x, val items);
