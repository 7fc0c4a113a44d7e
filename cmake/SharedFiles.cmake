# chaperone_provide(DESTINATION FILE...)
#
# Puts source files at the same place in the build directory, as links that never go stale, and in
# an install prefix.
function(chaperone_provide destination)
  file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/${destination}")
  foreach(original IN LISTS ARGN)
    cmake_path(ABSOLUTE_PATH original)
    cmake_path(GET original FILENAME name)
    file(CREATE_LINK "${original}" "${PROJECT_BINARY_DIR}/${destination}/${name}" SYMBOLIC)
  endforeach()
  install(FILES ${ARGN} DESTINATION "${destination}")
endfunction()
