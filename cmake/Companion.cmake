# chaperone_add_companion(NAME SOURCE...)
#
# Builds the program that carries out `chaperone NAME`. As a part of the monitor, its code and
# libraries would slow the start of every supervised command.
function(chaperone_add_companion name)
  add_executable(chaperone-${name} ${ARGN})
  target_link_libraries(chaperone-${name} PRIVATE chaperone_base)
  target_precompile_headers(chaperone-${name} REUSE_FROM chaperone_runtime)
  set_target_properties(chaperone-${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/${CHAPERONE_SUPERVISOR_DIR}")
  install(TARGETS chaperone-${name} RUNTIME DESTINATION "${CHAPERONE_SUPERVISOR_DIR}")
endfunction()
