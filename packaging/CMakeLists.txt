# What is installed for people: the man page, completion, the manual and the examples. And the two packages.

if(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
  message(STATUS "The man page is left out: a cross build makes it only with CMAKE_CROSSCOMPILING_EMULATOR")
else()
  add_executable(pawl_man_writer man_writer.c)
  target_link_libraries(pawl_man_writer PRIVATE ${layers})
  configure_file(pawl.1.in pawl.1.in @ONLY)
  add_custom_command(OUTPUT pawl.1 COMMAND pawl_man_writer pawl.1.in pawl.1
                     DEPENDS pawl_man_writer ${CMAKE_CURRENT_BINARY_DIR}/pawl.1.in VERBATIM)
  add_custom_target(pawl_man ALL DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/pawl.1)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/pawl.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()
install(FILES completion.sh RENAME pawl DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)

# Small system images drop share/doc, so the examples lie outside it. A link keeps the manual's links good.
set(docs ${CMAKE_INSTALL_DATAROOTDIR}/doc/pawl)
install(FILES ../README.md DESTINATION ${docs})
install(DIRECTORY ../docs DESTINATION ${docs})
install(FILES ../workers/server/openapi.yaml DESTINATION ${docs}/workers/server)
install(DIRECTORY ../examples DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/pawl
  REGEX "/(\\.pawl|node_modules|__pycache__|examples/CMakeLists\\.txt)$" EXCLUDE
  PATTERN *.sh PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
file(CREATE_LINK ../../pawl/examples ${CMAKE_CURRENT_BINARY_DIR}/examples SYMBOLIC)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/examples DESTINATION ${docs})

if(PROJECT_IS_TOP_LEVEL)
  include(cpack.cmake)
endif()
