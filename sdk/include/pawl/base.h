/* What every Pawl header needs. Include <pawl/pawl.h> instead. */
#ifndef PAWL_BASE_H
#define PAWL_BASE_H

#include <inttypes.h>
#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
#define PAWL_API extern "C" __attribute__((visibility("default")))
#else
#define PAWL_API extern __attribute__((visibility("default")))
#endif

#define PAWL_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

/* Ends every public struct. Leave it zeroed, as an initialiser does: later versions add fields here. */
#define PAWL_RESERVED uint64_t reserved_[16]

/* "major.minor.patch" of the library that is loaded. */
PAWL_API const char *pawl_version(void);

#endif
