# Sources are found by glob, so that a new file needs no change to the build.

# One object library from all the C files below the current folder. It uses the layer after BELOW, and the
# pkg-config PACKAGES, where `a|b` takes the first that is installed.
function(pawl_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "BELOW" "PACKAGES")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
  list(REMOVE_ITEM sources ${CMAKE_CURRENT_SOURCE_DIR}/main.c)
  add_library(${name} OBJECT ${sources})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_compile_definitions(${name} PUBLIC _GNU_SOURCE)
  target_link_libraries(${name} PUBLIC ${arg_BELOW} Threads::Threads ${CMAKE_DL_LIBS} m)
  foreach(package IN LISTS arg_PACKAGES)
    string(MAKE_C_IDENTIFIER "pawl_${package}" found)
    string(REPLACE "|" ";" choices ${package})
    pkg_search_module(${found} REQUIRED IMPORTED_TARGET GLOBAL ${choices})
    target_link_libraries(${name} PUBLIC PkgConfig::${found})
    set_property(GLOBAL APPEND PROPERTY pawl_dependency_flags ${${found}_LDFLAGS})
  endforeach()
endfunction()

# Builds each source as a user would, on the public API and the shared library, into the folder of the build
# that mirrors the current one. NAME.c or NAME/main.c becomes the program NAME, and NAME_plugin.c or
# NAME/plugin.c the plugin NAME_plugin.so. The target is `prefix`_NAME.
function(pawl_user_programs prefix)
  foreach(source IN LISTS ARGN)
    cmake_path(GET source STEM name)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME folder)
    if(name STREQUAL "main")
      set(name ${folder})
    elseif(name STREQUAL "plugin")
      set(name ${folder}_plugin)
    endif()
    if(name MATCHES "_plugin$")
      add_library(${prefix}_${name} MODULE ${source})
    else()
      add_executable(${prefix}_${name} ${source})
    endif()
    set_target_properties(${prefix}_${name} PROPERTIES OUTPUT_NAME ${name} PREFIX "")
    target_link_libraries(${prefix}_${name} PRIVATE pawl::pawl Threads::Threads)
  endforeach()
endfunction()
