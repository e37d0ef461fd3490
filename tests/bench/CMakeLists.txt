add_executable(bench main.c flushes.c lmdb.c runs.c workflows.c)
target_link_libraries(bench PRIVATE pawl::pawl PkgConfig::pawl_lmdb)
target_compile_definitions(bench PRIVATE _GNU_SOURCE)
set_target_properties(bench PROPERTIES ENABLE_EXPORTS ON) # LMDB must find the functions of flushes.c

add_executable(bench_app app.c workflows.c)
target_link_libraries(bench_app PRIVATE pawl::pawl)
target_compile_definitions(bench_app PRIVATE _GNU_SOURCE)
set_target_properties(bench_app PROPERTIES OUTPUT_NAME app)
