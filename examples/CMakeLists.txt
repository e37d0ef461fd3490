file(GLOB sources CONFIGURE_DEPENDS *.c *.cpp */*.c */*.cpp)
pawl_user_programs(example ${sources})
