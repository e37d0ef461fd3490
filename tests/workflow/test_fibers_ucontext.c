/* Fibers, with the switch for processors that have none of their own. */
#define PAWL_UCONTEXT
#include "engine/base/fiber.c" // NOLINT(bugprone-suspicious-include): the library was built without the macro

#include "tests/workflow/fiber_cases.h"
