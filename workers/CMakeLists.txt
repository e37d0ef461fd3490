pkg_check_modules(WORKERS REQUIRED IMPORTED_TARGET GLOBAL libuv libcurl yaml-0.1)
pawl_layer(pawl_workers pawl_sdk PkgConfig::WORKERS ${CMAKE_DL_LIBS})
