/* Checking what is stored. The pages and indexes under it are PostgreSQL's to check, with pg_amcheck. */
#pragma once

#include "journal/postgres/tables/head.h"

store_result pg_verify(store *s, store_check *check, problem *p);
/* Reads all of one run, with the blobs that it keeps. */
store_result pg_check_run(pg_link *link, const pg_head *head, problem *p);
