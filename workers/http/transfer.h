/* What libcurl is told about one request: the options, and the ways round its traps. For http.c. */
#pragma once

#include "workers/http/http.h"

#include <curl/curl.h>

/* Sets *headers, even on failure, to a list that the caller frees after `easy`. */
bool transfer_configure(CURL *easy, const http_request *request, struct curl_slist **headers, problem *why);

/* Puts a failed transfer into words. `detail` is libcurl's error buffer. */
void transfer_explain(CURL *easy, CURLcode code, const char *detail, http_outcome *outcome);
