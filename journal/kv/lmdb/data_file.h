/* Looks at an LMDB data file with plain reads, before LMDB maps it. LMDB would take an empty file for a
 * new store, and would die of SIGBUS on one that was cut short. */
#pragma once

#include "journal/base/problem.h"

/* Whether the file holds every page that is in use. Other processes may be writing to it. */
bool data_file_check(int fd, problem *p);
