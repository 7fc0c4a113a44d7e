# Loading and binding libstdc++ and libm takes a sixth of a confined command's start, so the monitor
# and the bundled supervisors each carry a private copy of what they use. Other supervisors load the
# shared one as usual. libgcc stays shared: an exception cannot pass between two unwinders.

option(CHAPERONE_STATIC_LIBSTDCXX "Link libstdc++ statically, where it is there" ON)
if(NOT CHAPERONE_STATIC_LIBSTDCXX OR CHAPERONE_SANITIZE)
  return()
endif()
include(CheckLinkerFlag)
check_linker_flag(CXX -static-libstdc++ CHAPERONE_HAS_STATIC_LIBSTDCXX)
if(NOT CHAPERONE_HAS_STATIC_LIBSTDCXX)
  return()
endif()

set(exports "${CMAKE_CURRENT_LIST_DIR}/exports.map")
foreach(target chaperone audit_supervisor inject_supervisor confine_supervisor learn_supervisor
               journal_supervisor anomaly_supervisor raceguard_supervisor shred_supervisor)
  target_link_options(${target} PRIVATE -static-libstdc++
    "LINKER:--version-script=${exports},--gc-sections,-z,pack-relative-relocs")
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS "${exports}")
endforeach()

add_library(compiled_fmt OBJECT "${PROJECT_SOURCE_DIR}/monitor/quick_start/compiled_fmt.cc")
target_link_libraries(compiled_fmt PRIVATE fmt::fmt)
target_link_libraries(chaperone PRIVATE compiled_fmt)
