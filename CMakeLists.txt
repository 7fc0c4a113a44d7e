cmake_minimum_required(VERSION 3.25)
project(Chaperone VERSION 0.1.0 LANGUAGES C CXX)

option(CHAPERONE_BUILD_TESTS "Build the unit tests and the test guests" OFF)
option(CHAPERONE_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/cmake")
include(BuildSettings)
include(CallTable)
include(ChaperoneSupervisor)
include(SharedFiles)

add_subdirectory(runtime)
add_subdirectory(runtime/spec)
add_subdirectory(arch)
add_subdirectory(specc)
add_subdirectory(supervisors)
add_subdirectory(rg-supervisor)
add_subdirectory(ghost-emu)
add_subdirectory(monitor)

if(CHAPERONE_BUILD_TESTS)
  add_subdirectory(tests)
endif()
