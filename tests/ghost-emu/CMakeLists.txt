# The SPARC guests: NAME64 and NAME32 in tests/sparc, and NAME-native where that is a reference.

find_program(SPARC_COMPILER sparc64-linux-gnu-g++ REQUIRED)
set(output "${PROJECT_BINARY_DIR}/tests/sparc")
file(MAKE_DIRECTORY "${output}")
set(options -O2 -Wall -Wextra -Werror -Wno-missing-field-initializers -Wno-infinite-recursion
            -D_GNU_SOURCE -pthread
            -fno-optimize-sibling-calls -fasynchronous-unwind-tables -fnon-call-exceptions)
set(programs)

# add_sparc_guest(NAME SOURCE OPTION...) also makes NAME-static if the options hold STATIC_TOO.
function(add_sparc_guest name source)
  cmake_parse_arguments(PARSE_ARGV 2 arg STATIC_TOO "" "")
  set(compiler "${SPARC_COMPILER}")
  if(source MATCHES "\\.c$")
    string(REGEX REPLACE "g\\+\\+$" "gcc" compiler "${compiler}")
  endif()
  set(command "${compiler}" ${options} ${arg_UNPARSED_ARGUMENTS})
  set(made "${output}/${name}")
  set(link_static)
  if(arg_STATIC_TOO)
    list(APPEND made "${output}/${name}-static")
    set(link_static COMMAND ${command} -static ${name}.o -o "${output}/${name}-static" -lm)
  endif()
  add_custom_command(OUTPUT ${made}
    COMMAND ${command} -c "${CMAKE_CURRENT_SOURCE_DIR}/guests/${source}" -o ${name}.o
    COMMAND ${command} ${name}.o -o "${output}/${name}" -lm
    ${link_static}
    DEPENDS guests/${source} guests/parts.h
    VERBATIM)
  set(programs ${programs} ${made} PARENT_SCOPE)
endfunction()

foreach(bits 32 64)
  add_sparc_guest(corpus${bits} corpus.c -m${bits} STATIC_TOO)
  add_sparc_guest(exceptions${bits} exceptions.cc -m${bits} STATIC_TOO)
  add_sparc_guest(smash${bits} smash.c -m${bits} -O1 -fno-pie -no-pie)
  add_sparc_guest(probe${bits} probe.c -m${bits} -O1)
  add_sparc_guest(calls${bits} calls.c -m${bits} -O1)
  add_sparc_guest(bad_arguments${bits} bad_arguments.c -m${bits} -O1)
  add_sparc_guest(sharing${bits} sharing.c -m${bits} -O1)
  add_sparc_guest(visual${bits} visual.c -m${bits} -O1 -mcpu=ultrasparc -Wa,-Av9m)
  foreach(processor ultrasparc niagara7)
    add_sparc_guest(vectors-${processor}-${bits} vectors.c -m${bits} -mcpu=${processor} -mvis)
  endforeach()
endforeach()
add_sparc_guest(bare_v8 bare_v8.c -m32 -mcpu=v8 -mno-v8plus -fno-pie -static -nostdlib -Wl,-e,start)

add_executable(call_numbers call_numbers.cc)
target_link_libraries(call_numbers PRIVATE ghost_emulator chaperone_runtime)
set_target_properties(call_numbers PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${output}")

set_directory_properties(PROPERTIES COMPILE_OPTIONS "" LINK_OPTIONS "")
set(references corpus.c exceptions.cc sharing.c visual.c vectors.c)
if(CHAPERONE_INSTRUCTION_SET STREQUAL x86)
  # They make old calls that AArch64 never had.
  list(APPEND references calls.c bad_arguments.c)
endif()
foreach(source IN LISTS references)
  cmake_path(GET source STEM name)
  add_executable(${name}-native guests/${source})
  target_compile_options(${name}-native PRIVATE ${options} -O1)
  target_link_libraries(${name}-native PRIVATE m)
  set_target_properties(${name}-native PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${output}")
  list(APPEND programs ${name}-native)
endforeach()

add_executable(speck_vectors speck_vectors.cc)
target_include_directories(speck_vectors PRIVATE "${PROJECT_SOURCE_DIR}")
set_target_properties(speck_vectors PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${output}")

add_custom_target(sparc_guests DEPENDS ${programs} speck_vectors call_numbers)
add_dependencies(test_programs sparc_guests)

# Never built: clang-tidy needs a compile command for each source.
add_library(sparc_sources OBJECT guests/smash.c guests/probe.c guests/bare_v8.c
  "${PROJECT_SOURCE_DIR}/bench/sparc/workloads.c")
target_compile_options(sparc_sources PRIVATE --target=sparc64-linux-gnu -D_GNU_SOURCE)
