pawl_layer(pawl_engine BELOW pawl_journal PACKAGES libcjson)
