/* Assertions on Pawl's own invariants. They stay on in release builds: a journal written from a broken
 * state is worse than a crash, which every run survives. Users' mistakes get errors, never these. */
#pragma once

_Noreturn void invariant_broken(const char *file, int line, const char *condition);

#define INVARIANT(condition) ((condition) ? (void)0 : invariant_broken(__FILE__, __LINE__, #condition))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
