# CPack runs this on the installed tree, before it packs it.
cmake_policy(VERSION 3.21)

if(CPACK_GENERATOR STREQUAL "DEB")
  file(GLOB pages ${CPACK_TEMPORARY_DIRECTORY}/usr/share/man/man1/*.1)
  foreach(page IN LISTS pages)
    execute_process(COMMAND gzip -9 --no-name ${page} COMMAND_ERROR_IS_FATAL ANY)
  endforeach()
else()
  # A tarball may be unpacked anywhere, so its .pc files name folders by the way from their own.
  file(GLOB_RECURSE files ${CPACK_TEMPORARY_DIRECTORY}/*.pc)
  foreach(file IN LISTS files)
    cmake_path(GET file PARENT_PATH folder)
    file(RELATIVE_PATH to_headers ${folder} ${CPACK_TEMPORARY_DIRECTORY}/${CPACK_PAWL_INCLUDEDIR})
    file(READ ${file} text)
    string(REGEX REPLACE "^libdir=[^\n]*\nincludedir=[^\n]*\n" "" text "${text}")
    file(WRITE ${file} "libdir=\${pcfiledir}/..\nincludedir=\${pcfiledir}/${to_headers}\n${text}")
  endforeach()
endif()

# Folders would otherwise follow the builder's umask.
execute_process(COMMAND chmod -R u=rwX,go=rX ${CPACK_TEMPORARY_DIRECTORY} COMMAND_ERROR_IS_FATAL ANY)
