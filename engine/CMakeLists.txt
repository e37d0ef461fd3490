pkg_check_modules(ENGINE REQUIRED IMPORTED_TARGET GLOBAL libcjson)
pawl_layer(pawl_engine pawl_journal PkgConfig::ENGINE m)
