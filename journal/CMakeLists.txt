# Debian 12 calls it msgpack, Debian 13 msgpack-c.
pawl_layer(pawl_journal PACKAGES lmdb libsodium libxxhash msgpack-c|msgpack)
