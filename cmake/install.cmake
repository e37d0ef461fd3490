include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/pawl)

install(TARGETS pawl)
install(TARGETS pawl_shared pawl_static EXPORT pawl)
install(DIRECTORY sdk/include/pawl TYPE INCLUDE)

install(EXPORT pawl NAMESPACE pawl:: FILE pawlConfig.cmake DESTINATION ${package_folder})
write_basic_package_version_file(pawlConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/pawlConfigVersion.cmake DESTINATION ${package_folder})

# The .pc files name the prefix, which `cmake --install --prefix` may change, so they are written then.
list(JOIN dependency_flags " " dependency_flags)
configure_file(cmake/pkgconfig.cmake.in pkgconfig.cmake @ONLY)
install(SCRIPT ${PROJECT_BINARY_DIR}/pkgconfig.cmake)
