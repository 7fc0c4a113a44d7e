find_package(simdjson REQUIRED GLOBAL)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
chaperone_add_companion(report ${sources})
target_link_libraries(chaperone-report PRIVATE simdjson::simdjson)
