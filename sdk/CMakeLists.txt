pawl_layer(pawl_sdk BELOW pawl_engine PACKAGES libpcre2-8 libutf8proc)
target_include_directories(pawl_sdk PUBLIC include)
target_compile_definitions(pawl_sdk PRIVATE PAWL_VERSION="${PROJECT_VERSION}")
