# Sets CHAPERONE_INSTRUCTION_SET to the folder under arch/ that serves the target's processor.

if(CMAKE_SIZEOF_VOID_P EQUAL 8 AND CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|amd64|AMD64)$")
  set(CHAPERONE_INSTRUCTION_SET x86)
elseif(CMAKE_SIZEOF_VOID_P EQUAL 8 AND CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  set(CHAPERONE_INSTRUCTION_SET aarch64)
else()
  message(FATAL_ERROR
    "Chaperone has no port to the processor '${CMAKE_SYSTEM_PROCESSOR}'; it builds for x86-64 and "
    "AArch64. A port is one more folder like arch/aarch64.")
endif()
