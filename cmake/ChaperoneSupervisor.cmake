# chaperone_add_supervisor(NAME SOURCES file... [OUTPUT_DIRECTORY dir])
#
# Builds NAME.so as the target NAME_supervisor, by default beside the bundled supervisors. It sees
# only the public headers and links against nothing: the host exports the symbols.
function(chaperone_add_supervisor name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" OUTPUT_DIRECTORY SOURCES)
  if(NOT arg_SOURCES OR arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR
      "usage: chaperone_add_supervisor(${name} SOURCES file... [OUTPUT_DIRECTORY dir])")
  endif()
  if(NOT arg_OUTPUT_DIRECTORY)
    set(arg_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/${CHAPERONE_SUPERVISOR_DIR}")
  endif()

  add_library(${name}_supervisor MODULE ${arg_SOURCES})
  target_link_libraries(${name}_supervisor PRIVATE chaperone_headers)
  set_target_properties(${name}_supervisor PROPERTIES
    PREFIX ""
    OUTPUT_NAME "${name}"
    LIBRARY_OUTPUT_DIRECTORY "${arg_OUTPUT_DIRECTORY}")
endfunction()
