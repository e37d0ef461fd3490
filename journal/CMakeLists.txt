# Debian 12 calls it msgpack, Debian 13 msgpack-c.
set(packages lmdb libsodium libxxhash msgpack-c|msgpack)
if(PAWL_POSTGRES)
  pawl_layer(pawl_journal PACKAGES ${packages} libpq>=14)
  target_compile_definitions(pawl_journal PUBLIC PAWL_POSTGRES)
else()
  pawl_layer(pawl_journal PACKAGES ${packages} WITHOUT postgres)
endif()
