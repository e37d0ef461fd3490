pkg_check_modules(SDK REQUIRED IMPORTED_TARGET GLOBAL libpcre2-8 libutf8proc)
pawl_layer(pawl_sdk pawl_engine PkgConfig::SDK)
target_include_directories(pawl_sdk PUBLIC include)
target_compile_definitions(pawl_sdk PRIVATE PAWL_VERSION="${PROJECT_VERSION}")
