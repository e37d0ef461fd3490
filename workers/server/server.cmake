# Puts the files that the server serves into `target`. The console needs no build of its own.
function(pawl_add_server target)
  set(folder ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
  set(patterns html js css svg png ico woff2)
  list(TRANSFORM patterns PREPEND ${folder}/console/*.)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${folder} ${patterns})
  list(APPEND files openapi.yaml)
  list(TRANSFORM files PREPEND ${folder}/ OUTPUT_VARIABLE paths)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/server_assets.c)
  add_custom_command(OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -DFOLDER=${folder} "-DFILES=${files}" -DOUTPUT=${output} -P ${folder}/embed.cmake
    DEPENDS ${paths} ${folder}/embed.cmake VERBATIM)
  target_sources(${target} PRIVATE ${output})
endfunction()
