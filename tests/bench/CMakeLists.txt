file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(bench ${sources})
target_link_libraries(bench PRIVATE pawl::pawl PkgConfig::pawl_lmdb)
target_compile_definitions(bench PRIVATE _GNU_SOURCE)
set_target_properties(bench PROPERTIES ENABLE_EXPORTS ON) # LMDB must find the functions of flushes.c
