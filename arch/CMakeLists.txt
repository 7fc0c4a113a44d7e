if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  message(FATAL_ERROR "Chaperone has no backend for ${CMAKE_SYSTEM_NAME}; it runs on Linux.")
endif()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|amd64|AMD64)$" AND CMAKE_SIZEOF_VOID_P EQUAL 8)
  set(instruction_set x86)
else()
  message(FATAL_ERROR
    "Chaperone has no port to the processor '${CMAKE_SYSTEM_PROCESSOR}'; it builds for x86-64. "
    "A port is one more folder like arch/x86.")
endif()

file(GLOB sources CONFIGURE_DEPENDS linux/*.cc ${instruction_set}/*.cc)
set_source_files_properties(${CHAPERONE_GENERATED_ARCH_SOURCES} PROPERTIES GENERATED ON)
add_library(chaperone_arch OBJECT ${sources} ${CHAPERONE_GENERATED_ARCH_SOURCES})
target_link_libraries(chaperone_arch PUBLIC chaperone_runtime)
target_precompile_headers(chaperone_arch REUSE_FROM chaperone_runtime)
