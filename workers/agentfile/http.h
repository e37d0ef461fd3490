/* The `http:` of a tool, and the keys of it that an MCP server has too. */
#pragma once

#include "workers/agentfile/tools.h"

key_reader http_read;
key_reader http_read_url, http_read_headers, http_read_headers_env, http_read_query_env;

// clang-format off
#define HTTP_ADDRESS_KEYS \
    {"url", http_read_url}, {"url_env", tool_read_variable}, {"headers", http_read_headers}, \
    {"bearer_env", tool_read_variable}, {"headers_env", http_read_headers_env}, {"query_env", http_read_query_env}
// clang-format on

/* NULL, or a failure if the placeholders of the request at `n` and the tool's parameters do not agree. */
val http_check_placeholders(arena *a, const node *n, val parameters);
