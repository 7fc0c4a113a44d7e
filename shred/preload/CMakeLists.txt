# The libraries that shred preloads into programs: shred/WIDTH/ beside shred.so.

# No inherited options: they run inside programs that have no sanitizer.
set_directory_properties(PROPERTIES COMPILE_OPTIONS "" LINK_OPTIONS "")
add_compile_options(-O2 -Wall -Wextra -Wshadow -fvisibility=hidden -fno-plt -U_FORTIFY_SOURCE)
add_compile_definitions(_GNU_SOURCE)
add_link_options(LINKER:-z,initfirst LINKER:-z,now LINKER:-z,noseparate-code LINKER:--as-needed)

function(add_preload name width)
  set(target shred_${name}${width})
  set(directory "${CHAPERONE_SUPERVISOR_DIR}/shred/${width}")
  add_library(${target} MODULE ${ARGN})
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME chaperone-shred-${name}
    LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/${directory}")
  if(width EQUAL 32)
    target_compile_options(${target} PRIVATE -m32 "-idirafter/usr/include/${CMAKE_LIBRARY_ARCHITECTURE}")
    target_link_options(${target} PRIVATE -m32)
  endif()
  add_dependencies(shred_supervisor ${target})
  install(TARGETS ${target} LIBRARY DESTINATION "${directory}")
endfunction()

# Asked anew until it works, so that installing the package later is enough.
include(CheckCSourceCompiles)
if(NOT CHAPERONE_HAS_32_BIT_COMPILER)
  unset(CHAPERONE_HAS_32_BIT_COMPILER CACHE)
endif()
set(CMAKE_REQUIRED_FLAGS -m32)
check_c_source_compiles("#include <stdlib.h>\nint main(void) { return 0; }"
  CHAPERONE_HAS_32_BIT_COMPILER)

set(widths 64)
if(CHAPERONE_HAS_32_BIT_COMPILER)
  list(APPEND widths 32)
endif()
set(redirection allocator.c blocks.c rebinding.c redirection.c ways_back.c)
set(basics supervisor_link.c symbols.c)
foreach(width IN LISTS widths)
  add_preload(free ${width} start_up.c clear_on_free.c jumps.c runtime_pools.c
    ${redirection} ${basics})
  add_preload(jumps ${width} start_up_for_jumps.c jumps.c ${basics})
endforeach()

# The supervisor does the same to the monitor's own allocator.
add_library(shred_redirection STATIC ${redirection} ${basics})
set_target_properties(shred_redirection PROPERTIES POSITION_INDEPENDENT_CODE ON)

# A 32-bit tail call would write to argument slots that the caller never provided.
set_source_files_properties(redirection.c PROPERTIES COMPILE_OPTIONS -fno-optimize-sibling-calls)
