# find_package(Chaperone) defines chaperone_add_supervisor().

if(NOT TARGET Chaperone::specc)
  # With a merged /usr, CMake may have found this file under /lib.
  get_filename_component(chaperone_prefix "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
  get_filename_component(chaperone_prefix "${chaperone_prefix}/../../.." ABSOLUTE)
  add_executable(Chaperone::specc IMPORTED)
  set_target_properties(Chaperone::specc PROPERTIES
    IMPORTED_LOCATION "${chaperone_prefix}/bin/specc")
  add_library(chaperone_headers INTERFACE IMPORTED)
  set_target_properties(chaperone_headers PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES "${chaperone_prefix}/include"
    INTERFACE_COMPILE_FEATURES cxx_std_20)
  unset(chaperone_prefix)
endif()

include("${CMAKE_CURRENT_LIST_DIR}/ChaperoneSupervisor.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/ClearFrames.cmake" OPTIONAL)
