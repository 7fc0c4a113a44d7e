# `learn` weighs calls with the same code that `confine` enforces.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
list(REMOVE_ITEM sources "${CMAKE_CURRENT_SOURCE_DIR}/confine.cc")
add_library(confine_policy OBJECT ${sources})
set_target_properties(confine_policy PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_link_libraries(confine_policy PRIVATE chaperone_headers)

chaperone_add_supervisor(confine SOURCES confine.cc $<TARGET_OBJECTS:confine_policy>)
install(TARGETS confine_supervisor LIBRARY DESTINATION "${CHAPERONE_SUPERVISOR_DIR}")

file(GLOB profiles CONFIGURE_DEPENDS profiles/*.profile)
chaperone_provide(share/chaperone/profiles ${profiles})
