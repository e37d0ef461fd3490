# Installs the program, the libraries, and what a build needs to find them. packaging/ adds what people read.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/pawl)

install(TARGETS pawl)
install(TARGETS pawl_shared pawl_static EXPORT pawl INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY sdk/include/pawl TYPE INCLUDE)

install(EXPORT pawl NAMESPACE pawl:: FILE pawlConfig.cmake DESTINATION ${package_folder})
write_basic_package_version_file(pawlConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/pawlConfigVersion.cmake DESTINATION ${package_folder})

# The .pc files depend on the prefix, which `cmake --install --prefix` and CPack change, so they are written then.
list(JOIN dependency_flags " " dependency_flags)
configure_file(cmake/pkgconfig.cmake.in pkgconfig.cmake @ONLY)
install(SCRIPT ${PROJECT_BINARY_DIR}/pkgconfig.cmake)
