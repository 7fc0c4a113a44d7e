# The libFuzzer targets, which the `fuzz` preset builds; see docs/stress.md. Each has only the
# sources of its parser, so the SPARC ones have no code that could carry out a guest's system call.

if(NOT CMAKE_CXX_FLAGS MATCHES "fuzzer-no-link")
  # Never built: clang-tidy needs a compile command for each source.
  file(GLOB sources CONFIGURE_DEPENDS *.cc)
  add_library(fuzzer_sources OBJECT ${sources})
  target_link_libraries(fuzzer_sources PRIVATE chaperone_runtime simdjson::simdjson)
  return()
endif()

find_package(FLEX 2.6 REQUIRED)
find_package(BISON 3.8 REQUIRED)

# The check of virtual calls would need the type information of classes that are left out.
add_compile_options(-O1 -fno-sanitize=vptr -ffunction-sections)
add_link_options(-fsanitize=fuzzer LINKER:--gc-sections)
include_directories("${PROJECT_SOURCE_DIR}" "${CMAKE_CURRENT_BINARY_DIR}")
include_directories(SYSTEM "${UTFCPP_HEADERS}")
link_libraries(chaperone_headers fmt::fmt "${ELF_LIBRARY}")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
add_custom_target(fuzzers)

# add_parts(LIBRARY FOLDER PATTERN...)
function(add_parts library folder)
  list(TRANSFORM ARGN PREPEND "${PROJECT_SOURCE_DIR}/${folder}/")
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  add_library(${library} STATIC ${sources})
endfunction()

function(add_fuzzer name)
  add_executable(fuzz_${name} ${name}_fuzzer.cc)
  target_link_libraries(fuzz_${name} PRIVATE ${ARGN})
  add_dependencies(fuzzers fuzz_${name})
endfunction()

add_parts(fuzzed_runtime runtime base/*.cc syntax/*.cc)
set_source_files_properties(${CHAPERONE_GENERATED_RUNTIME_SOURCES} PROPERTIES GENERATED ON)
target_sources(fuzzed_runtime PRIVATE ${CHAPERONE_GENERATED_RUNTIME_SOURCES})
add_fuzzer(mapping fuzzed_runtime)

add_parts(fuzzed_confine supervisors/confine dns_messages.cc file_policy.cc glob_rules.cc net_policy.cc paths.cc
  file_trees.cc glob_index.cc optional_grants.cc placeholders.cc profiles.cc rules.cc wide_places.cc)
add_fuzzer(profile fuzzed_confine fuzzed_runtime)
target_link_options(fuzz_profile PRIVATE LINKER:--defsym=getaddrinfo=refuseLookup)
add_fuzzer(dns fuzzed_confine fuzzed_runtime)

find_library(DW_LIBRARY dw REQUIRED)
add_parts(fuzzed_modules . shred/elf_file.cc runtime/unwind/de*.cc runtime/unwind/elf_file.cc
  runtime/unwind/*_table.cc)
add_fuzzer(module fuzzed_modules fuzzed_runtime "${DW_LIBRARY}" "${Z_ARCHIVE}")

add_parts(fuzzed_report report entry.cc f*.cc log_reader.cc processes.cc s*.cc times.cc)
target_compile_options(fuzzed_report PRIVATE -O0)
target_link_libraries(fuzzed_report PUBLIC simdjson::simdjson)
add_fuzzer(log fuzzed_report fuzzed_runtime)

add_parts(fuzzed_journal supervisors/journal file_state.cc history.cc record.cc)
add_fuzzer(journal fuzzed_journal)

add_parts(fuzzed_model supervisors/anomaly model*.cc)
add_fuzzer(model fuzzed_model fuzzed_runtime)

add_parts(fuzzed_core . arch/linux/report/core_image.cc runtime/backend/program_memory.cc)
add_fuzzer(core fuzzed_core fuzzed_runtime)

add_parts(fuzzed_record arch/linux/recording recorded_call.cc)
add_fuzzer(record fuzzed_record)

add_parts(fuzzed_emulator ghost-emu cpu/*.cc loader/*.cc memory/*.cc)
target_compile_options(fuzzed_emulator PRIVATE -frounding-math -ffp-contract=off)
target_link_libraries(fuzzed_emulator PUBLIC fuzzed_runtime)
add_fuzzer(sparc_elf fuzzed_emulator)
add_fuzzer(sparc_code fuzzed_emulator)

set(generated "${CMAKE_CURRENT_BINARY_DIR}/specc")
file(MAKE_DIRECTORY "${generated}")
bison_target(fuzzed_parser "${PROJECT_SOURCE_DIR}/specc/parser.y" "${generated}/parser.cc"
  DEFINES_FILE "${generated}/parser.h")
flex_target(fuzzed_lexer "${PROJECT_SOURCE_DIR}/specc/lexer.l" "${generated}/lexer.cc")
add_flex_bison_dependency(fuzzed_lexer fuzzed_parser)
set(grammar ${BISON_fuzzed_parser_OUTPUT_SOURCE} ${FLEX_fuzzed_lexer_OUTPUTS})
set_source_files_properties(${grammar} PROPERTIES COMPILE_OPTIONS -w)
file(GLOB sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/specc/*.cc")
list(FILTER sources EXCLUDE REGEX
  "/(child_process|input_record|main|make_rule|options|spec_cache|toolchain)\\.cc$")
add_library(fuzzed_specc STATIC ${sources} ${grammar})
target_compile_definitions(fuzzed_specc PRIVATE CHAPERONE_VERSION="${PROJECT_VERSION}")
# Unoptimised, this builds in a third of the time.
target_compile_options(fuzzed_specc PRIVATE -O0)
target_precompile_headers(fuzzed_specc PRIVATE
  <fmt/format.h> <algorithm> <deque> <filesystem> <map> <ranges> <set> <string> <vector>)
add_fuzzer(spec fuzzed_specc fuzzed_runtime)
