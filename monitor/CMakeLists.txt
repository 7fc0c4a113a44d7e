file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(chaperone ${sources})
set_target_properties(chaperone PROPERTIES ENABLE_EXPORTS ON)
target_compile_definitions(chaperone PRIVATE CHAPERONE_VERSION="${PROJECT_VERSION}")
target_link_libraries(chaperone PRIVATE
  chaperone_runtime chaperone_spec_runtime chaperone_arch specc_cache)
target_precompile_headers(chaperone REUSE_FROM chaperone_runtime)

# The call table has thousands of relocations, which are quicker to read when packed. Binding at
# start leaves no table of function addresses writable.
target_link_options(chaperone PRIVATE LINKER:-z,pack-relative-relocs,-z,relro,-z,now)

install(TARGETS chaperone RUNTIME DESTINATION "${CHAPERONE_PROGRAM_DIR}")
