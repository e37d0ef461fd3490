# The program and the libraries, all from the same objects.

set(layers pawl_journal pawl_engine pawl_sdk pawl_workers)
set(headers $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/sdk/include>)
get_property(dependency_flags GLOBAL PROPERTY pawl_dependency_flags)
list(APPEND dependency_flags -pthread -ldl -lm)

# Every symbol, hidden ones too, for the tests.
add_library(pawl_internal STATIC EXCLUDE_FROM_ALL)
target_link_libraries(pawl_internal PUBLIC ${layers})

add_library(pawl_shared SHARED)
add_library(pawl::pawl ALIAS pawl_shared)
target_link_libraries(pawl_shared PRIVATE ${layers})
target_include_directories(pawl_shared INTERFACE ${headers})
target_link_options(pawl_shared PRIVATE LINKER:--version-script=${CMAKE_CURRENT_LIST_DIR}/library.map)
if(NOT PAWL_SANITIZE) # clang leaves a sanitizer's symbols to the program
  target_link_options(pawl_shared PRIVATE LINKER:--no-undefined)
endif()
set_target_properties(pawl_shared PROPERTIES
  OUTPUT_NAME pawl EXPORT_NAME pawl VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
  LINK_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/library.map)

# An archive has no hidden symbols, so the objects are joined into one in which only pawl_* stay global.
list(TRANSFORM layers REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)
add_custom_command(OUTPUT pawl.o
  COMMAND ${CMAKE_LINKER} -r -o pawl.o ${objects}
  COMMAND ${CMAKE_OBJCOPY} --localize-hidden --wildcard --keep-global-symbol=pawl_* pawl.o
  DEPENDS ${layers} ${objects} COMMAND_EXPAND_LISTS VERBATIM)
add_library(pawl_static STATIC ${PROJECT_BINARY_DIR}/pawl.o)
add_library(pawl::static ALIAS pawl_static)
target_include_directories(pawl_static INTERFACE ${headers})
target_link_libraries(pawl_static INTERFACE ${dependency_flags})
target_link_options(pawl_static INTERFACE -rdynamic) # so that plugins use the program's copy
set_target_properties(pawl_static PROPERTIES OUTPUT_NAME pawl EXPORT_NAME static LINKER_LANGUAGE C)

# Workflows run on small stacks that lie side by side. Without probes, a large frame steps over the guard.
target_compile_options(pawl_shared INTERFACE -fstack-clash-protection)
target_compile_options(pawl_static INTERFACE -fstack-clash-protection)

# The program holds the library and exports its API to plugins. It also bears the library's soname, so the
# loader takes it for the libpawl.so that a plugin was linked with, and loads no second copy.
file(GLOB main CONFIGURE_DEPENDS workers/main.c)
add_executable(pawl ${main})
target_link_libraries(pawl PRIVATE ${layers})
target_link_options(pawl PRIVATE LINKER:--dynamic-list=${CMAKE_CURRENT_LIST_DIR}/program.list
                                 LINKER:-soname,libpawl.so.${PROJECT_VERSION_MAJOR})
set_target_properties(pawl PROPERTIES LINK_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/program.list)
