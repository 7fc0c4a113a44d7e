# chaperone_add_supervisor(NAME SOURCES file... [IMPORT_DIRECTORIES dir...] [OUTPUT_DIRECTORY dir])
#
# Builds NAME.so as the target NAME_supervisor, from C++ files, or from one spec and its helpers. It
# sees only the public headers and links against nothing: the host exports the symbols. The library
# goes beside the bundled supervisors in this project, and to the current build directory in others.
function(chaperone_add_supervisor name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" OUTPUT_DIRECTORY "SOURCES;IMPORT_DIRECTORIES")
  set(spec ${arg_SOURCES})
  list(FILTER spec INCLUDE REGEX "\\.sup$")
  list(LENGTH spec spec_count)
  if(NOT arg_SOURCES OR arg_UNPARSED_ARGUMENTS OR spec_count GREATER 1)
    message(FATAL_ERROR "usage: chaperone_add_supervisor(${name} SOURCES [file.sup] file.cc... "
                        "[IMPORT_DIRECTORIES dir...] [OUTPUT_DIRECTORY dir])")
  endif()
  if(NOT arg_OUTPUT_DIRECTORY AND CHAPERONE_SUPERVISOR_DIR)
    set(arg_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/${CHAPERONE_SUPERVISOR_DIR}")
  elseif(NOT arg_OUTPUT_DIRECTORY)
    set(arg_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
  endif()

  if(spec)
    list(REMOVE_ITEM arg_SOURCES "${spec}")
    cmake_path(ABSOLUTE_PATH spec)
    list(TRANSFORM arg_IMPORT_DIRECTORIES PREPEND -I)
    set(generated "${CMAKE_CURRENT_BINARY_DIR}/${name}.sup.cc")
    add_custom_command(
      OUTPUT "${generated}"
      COMMAND Chaperone::specc "${spec}" ${arg_IMPORT_DIRECTORIES} --emit-cpp -o "${generated}"
              --depfile "${generated}.d"
      DEPENDS "${spec}" Chaperone::specc
      DEPFILE "${generated}.d"
      WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
      VERBATIM)
    set_source_files_properties("${generated}" PROPERTIES COMPILE_OPTIONS -w)
    list(APPEND arg_SOURCES "${generated}")
  endif()

  add_library(${name}_supervisor MODULE ${arg_SOURCES})
  target_link_libraries(${name}_supervisor PRIVATE chaperone_headers)
  set_target_properties(${name}_supervisor PROPERTIES
    PREFIX ""
    OUTPUT_NAME "${name}"
    CXX_VISIBILITY_PRESET hidden
    LIBRARY_OUTPUT_DIRECTORY "${arg_OUTPUT_DIRECTORY}")
endfunction()
