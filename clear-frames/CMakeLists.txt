# A plug-in works only in the compiler whose headers it was built with, and this one is written for
# those of GCC 12.
execute_process(COMMAND "${CMAKE_C_COMPILER}" -print-file-name=plugin
  OUTPUT_VARIABLE plugin_dir OUTPUT_STRIP_TRAILING_WHITESPACE)
if(CMAKE_CROSSCOMPILING OR NOT CMAKE_C_COMPILER_ID STREQUAL GNU OR
   NOT CMAKE_C_COMPILER_VERSION MATCHES "^12" OR NOT EXISTS "${plugin_dir}/include/gcc-plugin.h")
  message(STATUS "clear-frames is left out; it needs GCC 12 and gcc-12-plugin-dev")
  return()
endif()

# Both go into other people's programs, which have no sanitizer.
if(CHAPERONE_SANITIZE)
  set_directory_properties(PROPERTIES COMPILE_OPTIONS "" LINK_OPTIONS "")
endif()
set(destination "${CHAPERONE_SUPERVISOR_DIR}/clear-frames")

file(GLOB sources CONFIGURE_DEPENDS plugin/*.cc)
add_library(clear_frames_plugin MODULE ${sources})
target_include_directories(clear_frames_plugin SYSTEM PRIVATE "${plugin_dir}/include")
target_compile_options(clear_frames_plugin PRIVATE -fno-rtti -O0 -U_FORTIFY_SOURCE)
set_target_properties(clear_frames_plugin PROPERTIES
  PREFIX "" OUTPUT_NAME clear_frames_for_gcc_12 CXX_VISIBILITY_PRESET default
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/${destination}")

add_library(clear_frames_library STATIC library/abandoned.c library/exceptions.c library/jumps.c)
target_compile_definitions(clear_frames_library PRIVATE _GNU_SOURCE)
set_target_properties(clear_frames_library PROPERTIES
  OUTPUT_NAME chaperone-clear-frames POSITION_INDEPENDENT_CODE ON
  ARCHIVE_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/${destination}")
install(TARGETS clear_frames_plugin clear_frames_library DESTINATION "${destination}")

# Binding at start keeps the dynamic linker from saving registers on the stack.
set(compile_flags "-fzero-call-used-regs=used")
set(link_flags "-Wl,-z,now,--wrap=longjmp,--wrap=_longjmp,--wrap=siglongjmp,--wrap=__longjmp_chk")
string(APPEND link_flags ",--wrap=__gxx_personality_v0")
foreach(file share/pkgconfig/chaperone-clear-frames.pc lib/cmake/Chaperone/ClearFrames.cmake)
  cmake_path(GET file FILENAME name)
  cmake_path(GET file PARENT_PATH directory)
  configure_file(${name}.in "${PROJECT_BINARY_DIR}/${file}" @ONLY)
  install(FILES "${PROJECT_BINARY_DIR}/${file}" DESTINATION ${directory})
endforeach()
