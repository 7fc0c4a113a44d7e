# What compiled specs run on. An object library, since only they call it.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(chaperone_spec_runtime OBJECT ${sources})
target_link_libraries(chaperone_spec_runtime PUBLIC chaperone_runtime)
target_precompile_headers(chaperone_spec_runtime REUSE_FROM chaperone_runtime)
