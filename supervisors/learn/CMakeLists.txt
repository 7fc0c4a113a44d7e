file(GLOB sources CONFIGURE_DEPENDS *.cc)
chaperone_add_supervisor(learn SOURCES ${sources} $<TARGET_OBJECTS:confine_policy>)
target_link_libraries(learn_supervisor PRIVATE resolv)
install(TARGETS learn_supervisor LIBRARY DESTINATION "${CHAPERONE_SUPERVISOR_DIR}")
