set(output "${PROJECT_BINARY_DIR}/bench")

add_executable(bench_calls calls.c)
set_target_properties(bench_calls PROPERTIES OUTPUT_NAME calls RUNTIME_OUTPUT_DIRECTORY "${output}")
chaperone_add_supervisor(one_call SOURCES one_call.cc OUTPUT_DIRECTORY "${output}")
chaperone_add_supervisor(locked_opens SOURCES locked_opens.sup OUTPUT_DIRECTORY "${output}")

add_custom_target(bench_programs DEPENDS bench_calls one_call_supervisor locked_opens_supervisor)
