# Compiles the C++ sources of a folder in batches, which halves the time of a first build. The batches
# are chosen here, so configure again if two sources come to clash over a private name.

function(chaperone_join_sources directory)
  get_directory_property(targets DIRECTORY "${directory}" BUILDSYSTEM_TARGETS)
  set(sources "")
  foreach(target IN LISTS targets)
    get_target_property(listed ${target} SOURCES)
    list(FILTER listed INCLUDE REGEX "\\.cc$")
    foreach(source IN LISTS listed)
      cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY "${directory}" NORMALIZE)
      get_source_file_property(is_generated "${source}" DIRECTORY "${directory}" GENERATED)
      if(NOT is_generated)
        list(APPEND sources "${source}")
        set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
        # It takes an included source for a header.
        target_compile_options(${target} PRIVATE
          $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
      endif()
    endforeach()
  endforeach()

  if(sources)
    list(REMOVE_DUPLICATES sources)
    execute_process(
      COMMAND "${Python3_EXECUTABLE}" -B "${PROJECT_SOURCE_DIR}/tools/source_batches.py" ${sources}
      OUTPUT_VARIABLE batches COMMAND_ERROR_IS_FATAL ANY)
    foreach(source batch IN ZIP_LISTS sources batches)
      set_source_files_properties("${source}" DIRECTORY "${directory}" PROPERTIES UNITY_GROUP batch${batch})
    endforeach()
  endif()

  get_directory_property(children DIRECTORY "${directory}" SUBDIRECTORIES)
  foreach(child IN LISTS children)
    chaperone_join_sources("${child}")
  endforeach()
endfunction()

chaperone_join_sources("${PROJECT_SOURCE_DIR}")
