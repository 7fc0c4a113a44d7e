if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  message(FATAL_ERROR "Chaperone has no backend for ${CMAKE_SYSTEM_NAME}; it runs on Linux.")
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS linux/*.cc ${CHAPERONE_INSTRUCTION_SET}/*.cc)
set_source_files_properties(${CHAPERONE_GENERATED_ARCH_SOURCES} PROPERTIES GENERATED ON)
add_library(chaperone_arch OBJECT ${sources} ${CHAPERONE_GENERATED_ARCH_SOURCES})
target_link_libraries(chaperone_arch PUBLIC chaperone_runtime)
target_precompile_headers(chaperone_arch REUSE_FROM chaperone_runtime)
