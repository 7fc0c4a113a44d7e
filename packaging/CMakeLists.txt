# What an installation holds beside the programs, supervisors and headers.

include(CMakePackageConfigHelpers)

chaperone_provide(lib/cmake/Chaperone ../cmake/ChaperoneConfig.cmake
                  ../cmake/ChaperoneSupervisor.cmake)

# The plug-in ABI may change with the minor version.
set(version_file "${PROJECT_BINARY_DIR}/lib/cmake/Chaperone/ChaperoneConfigVersion.cmake")
write_basic_package_version_file("${version_file}" COMPATIBILITY SameMinorVersion)
install(FILES "${version_file}" DESTINATION lib/cmake/Chaperone)

configure_file(chaperone.pc.in "${PROJECT_BINARY_DIR}/share/pkgconfig/chaperone.pc" @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/share/pkgconfig/chaperone.pc" DESTINATION share/pkgconfig)

chaperone_provide(share/man/man1 man/chaperone.1 man/ghost-emu.1 man/specc.1)
chaperone_provide(share/zsh/site-functions completion/_chaperone)
chaperone_provide(share/vim/vimfiles/ftdetect vim/ftdetect/sup.vim)
chaperone_provide(share/vim/vimfiles/syntax vim/syntax/sup.vim)

# bash-completion loads a file when its command is first completed.
foreach(program chaperone ghost-emu specc)
  install(FILES completion/chaperone.bash RENAME ${program}
          DESTINATION share/bash-completion/completions)
endforeach()

install(FILES ../CHANGELOG.md ../CONTRIBUTING.md ../LICENSE ../README.md ../SECURITY.md
        DESTINATION share/doc/chaperone)
install(DIRECTORY ../docs DESTINATION share/doc/chaperone)
