/* In a program that is linked with the target failing_allocator, malloc, calloc and realloc fail at will. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* The program defines this. It is asked once for each allocation, on the thread that makes it. */
bool allocation_must_fail(void);

void *__wrap_malloc(size_t size);
