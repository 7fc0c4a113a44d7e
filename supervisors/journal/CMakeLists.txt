# `chaperone undo` keeps its own record with the code that the supervisor uses.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
list(REMOVE_ITEM sources "${CMAKE_CURRENT_SOURCE_DIR}/journal.cc")
add_library(journal_keeping OBJECT ${sources})
set_target_properties(journal_keeping PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_link_libraries(journal_keeping PRIVATE chaperone_headers)

chaperone_add_supervisor(journal SOURCES journal.cc $<TARGET_OBJECTS:journal_keeping>)
install(TARGETS journal_supervisor LIBRARY DESTINATION "${CHAPERONE_SUPERVISOR_DIR}")

file(GLOB sources CONFIGURE_DEPENDS tool/*.cc)
chaperone_add_companion(journal ${sources} $<TARGET_OBJECTS:journal_keeping>)
