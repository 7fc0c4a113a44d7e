find_library(ELF_LIBRARY elf REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
chaperone_add_supervisor(shred SOURCES ${sources})
target_link_libraries(shred_supervisor PRIVATE shred_redirection "${ELF_LIBRARY}" ${CMAKE_DL_LIBS})
target_include_directories(shred_supervisor SYSTEM PRIVATE "${ELFUTILS_HEADERS}")
install(TARGETS shred_supervisor LIBRARY DESTINATION "${CHAPERONE_SUPERVISOR_DIR}")

add_subdirectory(preload)
