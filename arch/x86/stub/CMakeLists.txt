# The code that records calls inside a program. It runs with no library, no thread pointer and no
# vector registers, so it takes none of the project's or the builder's flags.
set_directory_properties(PROPERTIES COMPILE_OPTIONS "" LINK_OPTIONS "" COMPILE_DEFINITIONS "")
string(TOUPPER "${CMAKE_BUILD_TYPE}" build_type)
set(CMAKE_CXX_FLAGS "")
set(CMAKE_CXX_FLAGS_${build_type} "")
set(CMAKE_CXX_LINK_EXECUTABLE
  "\"${CMAKE_LINKER}\" -T \"${CMAKE_CURRENT_SOURCE_DIR}/stub.ld\" <OBJECTS> -o <TARGET>")

add_executable(chaperone_stub stub.cc)
target_include_directories(chaperone_stub PRIVATE "${PROJECT_SOURCE_DIR}")
target_compile_options(chaperone_stub PRIVATE
  -O2 -Wall -Wextra -Wshadow -fPIE -fno-builtin -fno-exceptions -fno-stack-protector -fno-jump-tables
  -fno-asynchronous-unwind-tables -fcf-protection=none -mno-sse -mno-mmx -U_FORTIFY_SOURCE)
set_target_properties(chaperone_stub PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}" OUTPUT_NAME stub.bin
  INTERPROCEDURAL_OPTIMIZATION OFF LINK_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/stub.ld")
