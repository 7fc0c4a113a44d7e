# All but main(), which a test of the call table links too.
file(GLOB sources CONFIGURE_DEPENDS cpu/*.cc kernel/*.cc loader/*.cc memory/*.cc)
add_library(ghost_emulator STATIC ${sources} options.cc supervision.cc)
target_link_libraries(ghost_emulator PRIVATE chaperone_runtime)

add_executable(ghost-emu main.cc)
set_target_properties(ghost-emu PROPERTIES ENABLE_EXPORTS ON)
target_compile_definitions(ghost-emu PRIVATE CHAPERONE_VERSION="${PROJECT_VERSION}")
target_link_libraries(ghost-emu PRIVATE ghost_emulator chaperone_runtime chaperone_spec_runtime)

# The guest sets the rounding mode and reads the exceptions.
set_source_files_properties(cpu/fpu.cc PROPERTIES
  COMPILE_OPTIONS "-frounding-math;-fno-math-errno;-ffp-contract=off")
# Each handler ends in a call that must become a jump, whatever the build type. A vector load of
# registers that were just stored one by one would stall. Aligned, most handlers fit into one cache
# line, and their speed no longer depends on where the linker puts them.
set_source_files_properties(cpu/handlers.cc PROPERTIES
  COMPILE_OPTIONS "-O2;-fno-tree-vectorize;-fno-stack-protector;-falign-functions=64")

file(GLOB sources CONFIGURE_DEPENDS stackghost/*.cc)
chaperone_add_supervisor(stackghost SOURCES ${sources})
target_compile_options(stackghost_supervisor PRIVATE -fno-tree-vectorize)

install(TARGETS ghost-emu RUNTIME DESTINATION "${CHAPERONE_PROGRAM_DIR}")
install(TARGETS stackghost_supervisor LIBRARY DESTINATION "${CHAPERONE_SUPERVISOR_DIR}")
