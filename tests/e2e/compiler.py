"""The compilers of this build, as shell commands whose programs can link its library."""

from harness import BUILD, cache_of

CACHE = cache_of(BUILD)
SANITIZE = f"-fsanitize={CACHE['PAWL_SANITIZE']}" if CACHE["PAWL_SANITIZE"] else ""
CC = f"{CACHE['CMAKE_C_COMPILER']} -Wall -Werror {SANITIZE}"
CXX = f"{CACHE['CMAKE_CXX_COMPILER']} -Wall -Werror {SANITIZE}"
