# The .deb and the tarball. scripts/package makes both, each with the folder for libraries that suits it.

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PACKAGE_CONTACT "Pawl maintainers" CACHE STRING "The .deb's Maintainer, as NAME <ADDRESS>")
set(CPACK_PACKAGE_FILE_NAME pawl-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "durable workflows for AI agents")
set(CPACK_PACKAGE_DESCRIPTION [[
Pawl runs AI agents and workflows that never lose finished work. After a
crash, or days of waiting for an approval, a run goes on from the step where
it stopped. Runs are kept in a folder or in PostgreSQL.

This package has the program, the C library with its headers, the manual and
the examples. JavaScript skills need Node.js.]])
set(CPACK_STRIP_FILES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/staged.cmake)
set(CPACK_PAWL_INCLUDEDIR ${CMAKE_INSTALL_INCLUDEDIR})

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "ca-certificates, tzdata") # for HTTPS, and for the zones of schedules
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "nodejs (>= 18), bash-completion, gcc | c-compiler, pkgconf")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

set(control ${CMAKE_CURRENT_BINARY_DIR}/control)
file(CONFIGURE OUTPUT ${control}/shlibs CONTENT "libpawl ${PROJECT_VERSION_MAJOR} pawl (>= ${PROJECT_VERSION})\n")
file(CONFIGURE OUTPUT ${control}/triggers CONTENT "activate-noawait ldconfig\n")
# The last two do not exist. Unless they are named, CPack writes them, to call ldconfig as the trigger does.
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${control}/shlibs ${control}/triggers ${control}/postinst ${control}/postrm)

include(CPack)
