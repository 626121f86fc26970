# One program has all the targets, since each link under the sanitizers takes seconds.
file(GLOB targets CONFIGURE_DEPENDS targets/*.c)

# The ordinary build only tells clang-tidy how these are compiled.
add_library(fuzz-sources OBJECT EXCLUDE_FROM_ALL ${targets} fuzz.c fences.c with_libfuzzer.c with_mutations.c)
target_include_directories(fuzz-sources PRIVATE .)
target_link_libraries(fuzz-sources PRIVATE flyrec-core)
if(NOT FLYREC_SANITIZE)
  return()
endif()

add_executable(fuzz ${targets} fuzz.c fences.c)
set_target_properties(fuzz PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
target_include_directories(fuzz PRIVATE .)
target_link_libraries(fuzz PRIVATE flyrec-core)
foreach(name tep_alloc dwfl_begin kdump_open spool_replay realpath)
  target_link_options(fuzz PRIVATE LINKER:--wrap=${name})
endforeach()

if(CMAKE_C_FLAGS MATCHES fuzzer-no-link)
  target_sources(fuzz PRIVATE with_libfuzzer.c)
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer LINKER:--wrap=__ubsan_handle_pointer_overflow)
  # with_libfuzzer.c decides which of these are faults.
  target_compile_options(flyrec-files PUBLIC -fsanitize-recover=pointer-overflow)
  target_compile_options(flyrec-core PUBLIC -fsanitize-recover=pointer-overflow)
else()
  target_sources(fuzz PRIVATE with_mutations.c)
  add_test(NAME fuzz COMMAND ${PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/run.py replay $<TARGET_FILE:fuzz>)
  set_tests_properties(fuzz PROPERTIES LABELS unit TIMEOUT 300)
endif()
