foreach(name audit inject)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cc)
  chaperone_add_supervisor(${name} SOURCES ${sources})
  install(TARGETS ${name}_supervisor LIBRARY DESTINATION "${CHAPERONE_SUPERVISOR_DIR}")
endforeach()

add_subdirectory(confine)
add_subdirectory(learn)
