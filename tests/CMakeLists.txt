# Built only on request, as the target `test_programs`, so that a build directory that has run the
# tests still builds the programs alone.
set_directory_properties(PROPERTIES EXCLUDE_FROM_ALL ON)
add_custom_target(test_programs)

find_package(GTest REQUIRED CONFIG)
find_library(SECCOMP_LIBRARY seccomp REQUIRED)

# Compiling the tests takes far longer than running them.
add_compile_options(-O0)

file(GLOB_RECURSE unit_test_sources CONFIGURE_DEPENDS
  runtime/*.cc arch/*.cc confine/*_test.cc)
add_executable(unit_tests ${unit_test_sources} $<TARGET_OBJECTS:confine_policy>)
set_target_properties(unit_tests PROPERTIES
  ENABLE_EXPORTS ON
  RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(unit_tests PRIVATE
  chaperone_runtime chaperone_arch GTest::gmock GTest::gtest_main "${SECCOMP_LIBRARY}")
target_precompile_headers(unit_tests PRIVATE <gmock/gmock.h> <gtest/gtest.h> <filesystem>)
add_dependencies(test_programs unit_tests)

file(GLOB supervisor_sources CONFIGURE_DEPENDS supervisors/*.cc supervisors/*.sup)
foreach(source IN LISTS supervisor_sources)
  cmake_path(GET source STEM name)
  chaperone_add_supervisor(${name} SOURCES "${source}"
    OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/supervisors")
  add_dependencies(test_programs ${name}_supervisor)
endforeach()

add_subdirectory(guests)
add_subdirectory(fuzz)

# Debian has no SPARC compiler for arm64.
find_program(SPARC_COMPILER sparc64-linux-gnu-g++)
if(SPARC_COMPILER OR CHAPERONE_INSTRUCTION_SET STREQUAL x86)
  add_subdirectory(ghost-emu)
endif()

# Never built: clang-tidy needs a compile command for each source.
if(CHAPERONE_INSTRUCTION_SET STREQUAL x86)
  file(GLOB foreign_sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/arch/aarch64/*.cc")
  add_library(aarch64_sources OBJECT ${foreign_sources})
  target_link_libraries(aarch64_sources PRIVATE chaperone_runtime)
endif()
add_library(stamps_source OBJECT clear-frames/stamps.cc)
target_compile_options(stamps_source PRIVATE -Wno-unknown-attributes -Wno-vla)
