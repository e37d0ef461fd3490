/* The rules for the parts of an HTTP request, which pawl_http and agent files share. Each function returns
 * NULL, or what is wrong. */
#pragma once

#include "engine/value/value.h"

#include <pawl/http.h>

const char *http_request_flaw(arena *a, const pawl_http_opts *opts);
const char *http_method_flaw(const char *method);
const char *http_header_name_flaw(slice name);
const char *http_header_value_flaw(slice value);

/* The member of `headers` with this name in any letter case, or NULL. */
val http_find_header(val headers, const char *name);
