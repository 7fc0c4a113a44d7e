find_package(FLEX 2.6 REQUIRED)
find_package(BISON 3.8 REQUIRED)

set(generated "${CHAPERONE_GENERATED_DIR}/specc")
file(MAKE_DIRECTORY "${generated}")
bison_target(parser parser.y "${generated}/parser.cc"
  DEFINES_FILE "${generated}/parser.h" COMPILE_FLAGS "-Wall -Werror")
flex_target(lexer lexer.l "${generated}/lexer.cc")
add_flex_bison_dependency(lexer parser)
set_source_files_properties(${BISON_parser_OUTPUT_SOURCE} ${FLEX_lexer_OUTPUTS}
  PROPERTIES COMPILE_OPTIONS -w)

# The part that the monitor uses too.
set(cache_sources child_process.cc input_record.cc spec_cache.cc whole_file.cc)
add_library(specc_cache STATIC ${cache_sources})
target_link_libraries(specc_cache PRIVATE chaperone_runtime)
target_precompile_headers(specc_cache REUSE_FROM chaperone_runtime)

file(GLOB sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *.cc)
list(REMOVE_ITEM sources ${cache_sources})
add_executable(specc ${sources} ${BISON_parser_OUTPUT_SOURCE} ${FLEX_lexer_OUTPUTS})
add_executable(Chaperone::specc ALIAS specc)
target_include_directories(specc PRIVATE "${CHAPERONE_GENERATED_DIR}")
target_compile_definitions(specc PRIVATE CHAPERONE_VERSION="${PROJECT_VERSION}")
target_link_libraries(specc PRIVATE specc_cache chaperone_runtime)
target_precompile_headers(specc PRIVATE
  <fmt/format.h> <algorithm> <deque> <filesystem> <map> <ranges> <set> <string> <vector>)

# A spec takes milliseconds either way, and this builds in half the time.
target_compile_options(specc PRIVATE $<$<CONFIG:Release>:-Og>)

install(TARGETS specc RUNTIME DESTINATION "${CHAPERONE_PROGRAM_DIR}")
