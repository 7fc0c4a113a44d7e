if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  message(FATAL_ERROR "Chaperone has no backend for ${CMAKE_SYSTEM_NAME}; it runs on Linux.")
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS linux/*.cc)
file(GLOB processor_sources CONFIGURE_DEPENDS ${CHAPERONE_INSTRUCTION_SET}/*.cc)
list(APPEND sources ${processor_sources})
set_source_files_properties(${CHAPERONE_GENERATED_ARCH_SOURCES} PROPERTIES GENERATED ON)
add_library(chaperone_arch OBJECT ${sources} ${CHAPERONE_GENERATED_ARCH_SOURCES})
target_link_libraries(chaperone_arch PUBLIC chaperone_runtime)
target_precompile_headers(chaperone_arch REUSE_FROM chaperone_runtime)

if(CHAPERONE_INSTRUCTION_SET STREQUAL x86)
  add_subdirectory(x86/stub)
  add_dependencies(chaperone_arch chaperone_stub)
  set(stub "${CMAKE_CURRENT_BINARY_DIR}/x86/stub/stub.bin")
  set_source_files_properties(x86/call_sites.cc PROPERTIES
    COMPILE_DEFINITIONS "CHAPERONE_STUB_FILE=\"${stub}\"" OBJECT_DEPENDS "${stub}"
    SKIP_UNITY_BUILD_INCLUSION ON)
endif()
