# A tool is a static program at a fixed address, with no C library.
set_directory_properties(PROPERTIES COMPILE_OPTIONS "" LINK_OPTIONS "")
add_compile_options(-O2 -Wall -Wextra -fno-stack-protector -fno-strict-aliasing -fno-builtin)
add_compile_definitions(VGA_${arch}=1 VGO_${os}=1 VGP_${arch}_${os}=1 VGPV_${arch}_${os}_vanilla=1)
include_directories(SYSTEM ${VALGRIND_INCLUDE_DIRS})
set(destination "${CHAPERONE_SUPERVISOR_DIR}/lifetime")

add_executable(lifetime_tool heap.c instrument.c main.c shadow.c)
target_compile_options(lifetime_tool PRIVATE -fno-pie)
target_link_options(lifetime_tool PRIVATE -static -no-pie -nodefaultlibs -nostartfiles
  LINKER:-u,_start,--build-id=none,-Ttext-segment=${valt_load_address})
find_library(VALGRIND_SUPPORT gcc-sup-${platform} HINTS ${VALGRIND_LIBRARY_DIRS})
target_link_libraries(lifetime_tool PRIVATE ${VALGRIND_LDFLAGS} $<$<BOOL:${VALGRIND_SUPPORT}>:${VALGRIND_SUPPORT}>)
set_target_properties(lifetime_tool PROPERTIES
  OUTPUT_NAME lifetime-${platform} RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/${destination}")

add_library(lifetime_wrappers MODULE wrappers.c)
set_target_properties(lifetime_wrappers PROPERTIES
  PREFIX "" OUTPUT_NAME vgpreload_lifetime-${platform}
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/${destination}")

install(TARGETS lifetime_tool lifetime_wrappers DESTINATION "${destination}")

# Valgrind looks for a tool and for its own part of the program in one directory.
file(COPY "${VALGRIND_PRELOAD}" DESTINATION "${PROJECT_BINARY_DIR}/${destination}")
install(FILES "${VALGRIND_PRELOAD}" DESTINATION "${destination}")
