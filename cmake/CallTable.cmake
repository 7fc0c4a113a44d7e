# Runs the generator of the system-call table at build time. Defines:
#   CHAPERONE_GENERATED_DIR               its include/ holds chaperone/generated/*.h
#   CHAPERONE_GENERATED_RUNTIME_SOURCES   for the runtime library
#   CHAPERONE_GENERATED_ARCH_SOURCES      for the arch library
#   chaperone_generated                   the target that every user of these must depend on

find_package(Python3 3.11 REQUIRED COMPONENTS Interpreter)

set(CHAPERONE_GENERATED_DIR "${PROJECT_BINARY_DIR}/generated")
set(CHAPERONE_GENERATED_RUNTIME_SOURCES
  "${CHAPERONE_GENERATED_DIR}/call_table.cc" "${CHAPERONE_GENERATED_DIR}/forms.cc")
set(CHAPERONE_GENERATED_ARCH_SOURCES "${CHAPERONE_GENERATED_DIR}/abi_tables.cc")

block()
  set(arch_dir "${PROJECT_SOURCE_DIR}/arch/${CHAPERONE_INSTRUCTION_SET}")
  set(table_dir "${PROJECT_SOURCE_DIR}/runtime/table")
  file(GLOB inputs CONFIGURE_DEPENDS "${table_dir}/*.py" "${table_dir}/*.tbl"
       "${table_dir}/*.forms" "${arch_dir}/*.forms"
       "${arch_dir}/*.abi" "${arch_dir}/*.layouts" "${arch_dir}/*.tbl")

  # The generator leaves unchanged files alone, so only the stamp can tell that it has run.
  set(stamp "${CHAPERONE_GENERATED_DIR}/tables.stamp")
  add_custom_command(
    OUTPUT "${stamp}"
    BYPRODUCTS "${CHAPERONE_GENERATED_DIR}/include/chaperone/generated/sys.h"
               "${CHAPERONE_GENERATED_DIR}/include/chaperone/generated/sup_ifc.h"
               ${CHAPERONE_GENERATED_RUNTIME_SOURCES} ${CHAPERONE_GENERATED_ARCH_SOURCES}
    COMMAND Python3::Interpreter -B "${table_dir}/generate.py"
            --arch "${arch_dir}" --output "${CHAPERONE_GENERATED_DIR}"
    COMMAND "${CMAKE_COMMAND}" -E touch "${stamp}"
    DEPENDS ${inputs}
    COMMENT "Generating the system-call table"
    VERBATIM)
  add_custom_target(chaperone_generated DEPENDS "${stamp}")
endblock()
