chaperone_add_companion(lifetime main.cc measurement.cc presentation.cc)

# Valgrind's own description of what an outside tool needs.
find_package(PkgConfig QUIET)
if(PKG_CONFIG_FOUND AND NOT CMAKE_CROSSCOMPILING)
  pkg_check_modules(VALGRIND QUIET valgrind)
endif()
if(NOT VALGRIND_FOUND)
  message(STATUS "`chaperone lifetime` is left out; it needs valgrind and pkgconf")
  return()
endif()
foreach(name arch os platform valt_load_address)
  pkg_get_variable(${name} valgrind ${name})
endforeach()
find_file(VALGRIND_PRELOAD vgpreload_core-${platform}.so REQUIRED
  HINTS "${VALGRIND_PREFIX}/libexec/valgrind" "${VALGRIND_LIBDIR}/valgrind")
set_source_files_properties(main.cc PROPERTIES COMPILE_DEFINITIONS
  "VALGRIND_BIN=\"${VALGRIND_PREFIX}/bin\"")
add_subdirectory(tool)
