pawl_layer(pawl_workers BELOW pawl_sdk PACKAGES libuv libcurl yaml-0.1)
include(skills/embed.cmake)
pawl_embed_skill_host(pawl_workers)
