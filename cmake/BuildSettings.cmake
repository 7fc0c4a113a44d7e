# Language, warnings and output layout, for every target.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(CheckSymbolExists)
check_symbol_exists(arc4random stdlib.h CHAPERONE_HAS_NEW_GLIBC)
if(NOT CHAPERONE_HAS_NEW_GLIBC)
  message(FATAL_ERROR "Chaperone needs glibc 2.36 or later. A compiler of conda-forge's brings an "
                      "older one; docs/installing.md says how to use the system's.")
endif()

# Unlike a plain -Werror, `cmake --compile-no-warning-as-error` can lift this for a newer compiler.
set(CMAKE_COMPILE_WARNING_AS_ERROR ON)
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # GCC 12 reports overlapping copies inside ordinary std::string concatenation.
  add_compile_options(-Wno-restrict)
elseif(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # An argument's handle is a temporary, but what it returns lasts as long as the call.
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Wno-dangling-reference>)
else()
  # Clang objects to what std::stable_sort itself calls in libstdc++ 12.
  add_compile_options(-Wno-deprecated-declarations)
endif()

# An event's `where` comes from __builtin_FILE(), and should not depend on the checkout's place.
add_compile_options("-fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=")

# Every shared library adds to the start-up of every supervised command.
add_link_options(LINKER:--as-needed)

if(CHAPERONE_HARDEN)
  add_compile_options(-fstack-protector-strong -fstack-clash-protection -Wformat-security)
  add_link_options(LINKER:-z,relro,-z,now,-z,noexecstack)
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
    add_compile_options(-fcf-protection)
  else()
    add_compile_options(-mbranch-protection=standard)
  endif()
  # It takes an optimised build, and the sanitizers check more. A distribution's own level stays.
  string(TOUPPER "${CMAKE_BUILD_TYPE}" build_type)
  set(flags "${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_${build_type}}")
  if(flags MATCHES "-O[1-3s]" AND NOT flags MATCHES "_FORTIFY_SOURCE" AND NOT CHAPERONE_SANITIZE)
    add_compile_options(-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)
  endif()
endif()

if(CHAPERONE_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # The instrumentation defeats this analysis; the release build still runs it.
    add_compile_options(-Wno-maybe-uninitialized)
  endif()
endif()

find_program(CCACHE_PROGRAM ccache)
if(CCACHE_PROGRAM AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_C_COMPILER_LAUNCHER "${CCACHE_PROGRAM}")
  set(CMAKE_CXX_COMPILER_LAUNCHER "${CCACHE_PROGRAM}")
  # With its base_dir set, ccache gives the compiler names relative to the build directory.
  file(RELATIVE_PATH relative_source_dir "${PROJECT_BINARY_DIR}" "${PROJECT_SOURCE_DIR}")
  string(REGEX REPLACE "/$" "" relative_source_dir "${relative_source_dir}")
  if(relative_source_dir)
    add_compile_options("-fmacro-prefix-map=${relative_source_dir}/=")
  endif()
endif()

# The build directory and an install prefix share one layout, so that a program finds its
# supervisors and headers relative to itself in both.
set(CHAPERONE_PROGRAM_DIR bin)
set(CHAPERONE_SUPERVISOR_DIR lib/chaperone)
set(CHAPERONE_HEADER_DIR include/chaperone)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/${CHAPERONE_PROGRAM_DIR}")
