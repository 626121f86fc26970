# The library again, linked in: so it can have the sanitizers, and a test can turn its probes on.
get_target_property(sources dax SOURCES)
list(TRANSFORM sources PREPEND "${PROJECT_SOURCE_DIR}/examples/dax/")
add_library(dax-tested STATIC ${sources})
set_target_properties(dax-tested PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_include_directories(dax-tested PUBLIC $<TARGET_PROPERTY:dax,INCLUDE_DIRECTORIES>)
target_link_libraries(dax-tested PUBLIC Threads::Threads)
if(FLYREC_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  target_compile_options(dax-tested PUBLIC ${sanitizers})
  target_link_options(dax-tested PUBLIC ${sanitizers})
endif()

add_library(dax-fixture OBJECT fixture.c)
target_include_directories(dax-fixture PUBLIC ../unit)
target_link_libraries(dax-fixture PUBLIC dax-tested ${CMOCKA_LIBRARY})
target_link_options(dax-fixture PUBLIC LINKER:--wrap=clock_gettime)

foreach(name arguments counters queues results)
  add_executable(unit_dax_${name} ${name}.c)
  target_link_libraries(unit_dax_${name} PRIVATE dax-fixture)
  add_test(NAME unit_dax_${name} COMMAND unit_dax_${name})
  set_tests_properties(unit_dax_${name} PROPERTIES LABELS unit TIMEOUT 120)
endforeach()

# The program fails if its answer is wrong. These batches begin in the middle of bytes.
add_test(NAME unit_dax_query COMMAND query --rows 5000 --vector 1003 --page-size 256 --rounds 2)
set_tests_properties(unit_dax_query PROPERTIES LABELS unit TIMEOUT 120
                     PASS_REGULAR_EXPRESSION "rounds=2 batches=5 commands=220")
