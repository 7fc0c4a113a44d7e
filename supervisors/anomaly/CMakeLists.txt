add_library(anomaly_model OBJECT model.cc model_file.cc)
set_target_properties(anomaly_model PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_link_libraries(anomaly_model PRIVATE chaperone_headers)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX "/model(_file)?\\.cc$")
chaperone_add_supervisor(anomaly SOURCES ${sources} $<TARGET_OBJECTS:anomaly_model>)
install(TARGETS anomaly_supervisor LIBRARY DESTINATION "${CHAPERONE_SUPERVISOR_DIR}")

chaperone_add_companion(model tool/main.cc $<TARGET_OBJECTS:anomaly_model>)
