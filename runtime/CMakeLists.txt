find_package(fmt REQUIRED GLOBAL)
find_path(UTFCPP_HEADERS utf8/unchecked.h PATH_SUFFIXES utf8cpp REQUIRED)

# Static, to spare every start three shared libraries. Their symbols are not exported, since a
# supervisor that links the shared libelf or libdw must get all of it from there.
find_library(DW_ARCHIVE libdw.a REQUIRED)
find_library(ELF_ARCHIVE libelf.a REQUIRED)
find_library(Z_ARCHIVE libz.a REQUIRED)
find_path(ELFUTILS_HEADERS elfutils/libdw.h REQUIRED)
add_library(static_elfutils INTERFACE)
target_include_directories(static_elfutils SYSTEM INTERFACE "${ELFUTILS_HEADERS}")
target_link_libraries(static_elfutils INTERFACE "${DW_ARCHIVE}" "${ELF_ARCHIVE}" "${Z_ARCHIVE}")
# From elfutils 0.189 on, libelf may need this too.
find_library(ZSTD_LIBRARY NAMES libzstd.a zstd NAMES_PER_DIR)
if(ZSTD_LIBRARY)
  target_link_libraries(static_elfutils INTERFACE "${ZSTD_LIBRARY}")
endif()
target_link_options(static_elfutils INTERFACE
  LINKER:--exclude-libs,libdw.a:libelf.a:libz.a:libzstd.a)

# The prefix of another library may hold GNU libiconv's header, which then hides the C library's.
find_path(ICONV_HEADERS iconv.h REQUIRED)
find_library(ICONV_LIBRARY iconv PATHS "${ICONV_HEADERS}/../lib" NO_DEFAULT_PATH)

add_library(chaperone_headers INTERFACE)
target_include_directories(chaperone_headers INTERFACE include "${CHAPERONE_GENERATED_DIR}/include")
add_dependencies(chaperone_headers chaperone_generated)

# An object library, because an archive would drop the code that only supervisors call.
file(GLOB sources CONFIGURE_DEPENDS
  base/*.cc syntax/*.cc unwind/*.cc backend/*.cc call/*.cc decode/*.cc log/*.cc loading/*.cc *.cc)
set_source_files_properties(${CHAPERONE_GENERATED_RUNTIME_SOURCES} PROPERTIES GENERATED ON)
add_library(chaperone_runtime OBJECT ${sources} ${CHAPERONE_GENERATED_RUNTIME_SOURCES})
target_include_directories(chaperone_runtime PUBLIC "${PROJECT_SOURCE_DIR}")
target_include_directories(chaperone_runtime SYSTEM PUBLIC "${UTFCPP_HEADERS}")
target_link_libraries(chaperone_runtime PUBLIC
  chaperone_headers fmt::fmt static_elfutils ${CMAKE_DL_LIBS})
if(ICONV_LIBRARY)
  target_link_libraries(chaperone_runtime PUBLIC "${ICONV_LIBRARY}")
endif()

# The same code for a program that wants only a few parts of it.
add_library(chaperone_base STATIC)
target_link_libraries(chaperone_base PUBLIC chaperone_runtime)

# Parsing these takes half of a typical file's time. A target with the same options can share them
# through REUSE_FROM.
target_precompile_headers(chaperone_runtime PRIVATE
  <algorithm> <array> <chrono> <deque> <functional> <map> <memory> <optional> <span> <string>
  <system_error> <unordered_map> <variant> <vector> <fmt/format.h>)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
  # With a precompiled <string>, GCC 12 sees overruns in the move of any long string.
  target_compile_options(chaperone_runtime PUBLIC -Wno-array-bounds -Wno-stringop-overread)
endif()

# The headers for building a supervisor outside this project: links in the build directory, so that
# they never go stale, and copies in an install prefix.
file(GLOB public_headers CONFIGURE_DEPENDS include/chaperone/*.h)
set(generated_headers "${CHAPERONE_GENERATED_DIR}/include/chaperone/generated")
set(header_links "${PROJECT_BINARY_DIR}/${CHAPERONE_HEADER_DIR}")
file(MAKE_DIRECTORY "${header_links}")
foreach(original IN LISTS public_headers generated_headers)
  cmake_path(GET original FILENAME name)
  if(NOT original STREQUAL "${header_links}/${name}")
    file(CREATE_LINK "${original}" "${header_links}/${name}" SYMBOLIC)
  endif()
endforeach()
install(FILES ${public_headers} DESTINATION "${CHAPERONE_HEADER_DIR}")
install(DIRECTORY "${generated_headers}" DESTINATION "${CHAPERONE_HEADER_DIR}")
