pkg_check_modules(JOURNAL REQUIRED IMPORTED_TARGET GLOBAL lmdb libsodium)
# Debian 12 calls it msgpack, Debian 13 msgpack-c.
pkg_search_module(MSGPACK REQUIRED IMPORTED_TARGET GLOBAL msgpack-c msgpack)
pawl_layer(pawl_journal PkgConfig::JOURNAL PkgConfig::MSGPACK Threads::Threads)
