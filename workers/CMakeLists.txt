pawl_layer(pawl_workers BELOW pawl_sdk PACKAGES libuv libcurl yaml-0.1)
