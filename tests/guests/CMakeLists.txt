# NAME.c becomes NAME and, on x86, the 32-bit NAME32, unless NAME ends in _x64.

# No inherited options: a sanitizer would add calls of its own, and LeakSanitizer cannot run traced.
set_directory_properties(PROPERTIES COMPILE_OPTIONS "" LINK_OPTIONS "")
add_compile_options(-O1 -Wall -Wextra -Wshadow -Wno-missing-field-initializers -pthread)
add_compile_definitions(_GNU_SOURCE)
add_link_options(-pthread)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

add_custom_target(guests)
add_dependencies(test_programs guests)

function(add_guest name source)
  add_executable(guest_${name} "${source}")
  set_target_properties(guest_${name} PROPERTIES OUTPUT_NAME ${name})
  add_dependencies(guests guest_${name})
endfunction()

file(GLOB sources CONFIGURE_DEPENDS *.c)
if(NOT CHAPERONE_INSTRUCTION_SET STREQUAL x86)
  list(FILTER sources EXCLUDE REGEX "/(legacy_gate|x32_mkdir_x64)\\.c$")
endif()
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_guest(${name} "${source}")
  if(CHAPERONE_INSTRUCTION_SET STREQUAL x86 AND NOT name MATCHES "_x64$")
    add_guest(${name}32 "${source}")
    # The asm/ headers serve both widths, but only gcc-multilib links them into /usr/include, and
    # that package conflicts with the cross compilers.
    target_compile_options(guest_${name}32 PRIVATE -m32 -idirafter/usr/include/x86_64-linux-gnu)
    target_link_options(guest_${name}32 PRIVATE -m32)
  endif()
endforeach()

add_guest(busy_caller_static busy_caller_x64.c)
target_link_options(guest_busy_caller_static PRIVATE -static)
