find_library(CMOCKA_LIBRARY cmocka REQUIRED)
# Debian's own Python, since that is the one with Debian's pytest and PyOpenCL.
find_program(PYTHON python3 HINTS /usr/bin REQUIRED)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
include_directories(SYSTEM "${OPENCL_INCLUDE_DIR}")

file(GLOB unit_tests CONFIGURE_DEPENDS unit/*.c)
foreach(source IN LISTS unit_tests)
  get_filename_component(name ${source} NAME_WE)
  add_executable(unit_${name} ${source})
  target_link_libraries(unit_${name} PRIVATE flyrec-core ${CMOCKA_LIBRARY})
  add_test(NAME unit_${name} COMMAND unit_${name})
  set_tests_properties(unit_${name} PROPERTIES LABELS unit TIMEOUT 600)
endforeach()

# Whatever takes the functions of <flyrec/tracedat.h> from flyrec-core must link as that library does.
foreach(name checksums tracedat out_of_memory hostile_formats)
  target_link_options(unit_${name} PRIVATE LINKER:--wrap=free)
  target_compile_definitions(unit_${name} PRIVATE STORED_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/stored")
endforeach()
foreach(name malloc calloc realloc strdup vasprintf __vasprintf_chk ZSTD_createCCtx ZSTD_createDCtx)
  target_link_options(unit_out_of_memory PRIVATE LINKER:--wrap=${name})
endforeach()

find_library(TRACECMD_LIBRARY tracecmd REQUIRED)
find_path(TRACEEVENT_INCLUDE_DIR event-parse.h PATH_SUFFIXES traceevent REQUIRED)
find_path(TRACEFS_INCLUDE_DIR tracefs.h PATH_SUFFIXES tracefs REQUIRED)
target_include_directories(unit_tracedat SYSTEM PRIVATE ${TRACEEVENT_INCLUDE_DIR} ${TRACEFS_INCLUDE_DIR})
target_link_libraries(unit_tracedat PRIVATE ${TRACECMD_LIBRARY})

# The programs that the end-to-end tests trace.
add_library(scenario STATIC programs/main.c programs/scenario.c)
target_link_libraries(scenario PUBLIC ${OPENCL_LIBRARY} Threads::Threads)
# Each file of programs/ that includes scenario.h is a program, with libflyrec if it includes that.
file(GLOB sources CONFIGURE_DEPENDS programs/*.c)
foreach(source IN LISTS sources)
  get_filename_component(name ${source} NAME_WE)
  file(STRINGS ${source} includes REGEX "^#include")
  if(includes MATCHES "\"scenario\\.h\"" AND NOT name STREQUAL scenario)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE scenario ${CMAKE_DL_LIBS} m)
    if(includes MATCHES "flyrec/")
      target_link_libraries(${name} PRIVATE flyrec-library)
    endif()
  endif()
endforeach()
# Each file of modules/ is a library for a test to load, such as a driver or a layer: libNAME.so.
file(GLOB sources CONFIGURE_DEPENDS modules/*.c)
foreach(source IN LISTS sources)
  get_filename_component(name ${source} NAME_WE)
  add_library(${name} MODULE ${source})
  target_link_libraries(${name} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
endforeach()
add_executable(loading programs/loading.c)
target_link_libraries(loading PRIVATE ${CMAKE_DL_LIBS})
add_library(plugin MODULE programs/plugin.c)
target_link_libraries(plugin PRIVATE ${OPENCL_LIBRARY})
add_library(distant_device MODULE programs/distant_device.c)
target_link_libraries(distant_device PRIVATE ${CMAKE_DL_LIBS})
add_library(fresh_nans MODULE programs/fresh_nans.c)
add_library(hasty_clock MODULE programs/hasty_clock.c)
add_executable(provider programs/provider.c)
target_include_directories(provider PRIVATE ../include)
add_library(interposer MODULE programs/interposer.c)
target_link_libraries(interposer PRIVATE ${CMAKE_DL_LIBS})
add_executable(sanitized ../examples/saxpy.c)
target_compile_options(sanitized PRIVATE -fsanitize=address)
target_link_libraries(sanitized PRIVATE ${OPENCL_LIBRARY} -fsanitize=address)
add_executable(static_program programs/static_program.c)
target_link_options(static_program PRIVATE -static)

# Those that use libflyrec.
foreach(name logging formats hosts leavers forking offload crowd)
  add_executable(${name} programs/main.c programs/${name}.c)
  target_link_libraries(${name} PRIVATE flyrec-library Threads::Threads m)
endforeach()
add_library(logging_module MODULE programs/logging_module.c)
target_link_libraries(logging_module PRIVATE flyrec-library)
add_library(firmware MODULE programs/firmware.c)
target_include_directories(firmware PRIVATE ../include)
target_compile_options(firmware PRIVATE -ffreestanding -DFLYREC_DEVICE_TRACE)
target_link_options(firmware PRIVATE -nostdlib)
target_link_libraries(offload PRIVATE ${CMAKE_DL_LIBS})
add_executable(unloading programs/unloading.c)
target_link_libraries(unloading PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
enable_language(CXX)
add_executable(lifespan programs/lifespan.cpp)
target_link_libraries(lifespan PRIVATE flyrec-library)

# ThreadSanitizer as users have it, and with the library's own atomics checked too.
add_executable(hosts_tsan programs/main.c programs/hosts.c)
target_link_libraries(hosts_tsan PRIVATE flyrec-library)
add_executable(hosts_and_library_tsan programs/main.c programs/hosts.c ${RECORDER_SOURCES})
target_include_directories(hosts_and_library_tsan
                           PRIVATE $<TARGET_PROPERTY:flyrec-library,INCLUDE_DIRECTORIES>)
target_link_libraries(hosts_and_library_tsan PRIVATE supc++)
foreach(name hosts_tsan hosts_and_library_tsan)
  # It does not model the fences, which order a writer against readers in other processes.
  target_compile_options(${name} PRIVATE -fsanitize=thread $<$<C_COMPILER_ID:GNU>:-Wno-tsan>)
  target_link_libraries(${name} PRIVATE Threads::Threads -fsanitize=thread)
  set_target_properties(${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endforeach()

add_test(NAME full_kills COMMAND unit_kills)
set_tests_properties(full_kills PROPERTIES ENVIRONMENT FLYREC_TEST_KILLS=1000 LABELS full)

file(GLOB end_to_end_tests CONFIGURE_DEPENDS e2e/test_*.py)
# The tests of the applications are one group, since they share the programs that they compile.
file(GLOB more_for_applications CONFIGURE_DEPENDS e2e/test_applications_*.py)
list(REMOVE_ITEM end_to_end_tests ${more_for_applications})
foreach(source IN LISTS end_to_end_tests)
  string(REGEX REPLACE ".*/test_(.*)\\.py" "\\1" name ${source})
  add_test(NAME ${name} COMMAND ${PYTHON} -B -m pytest -q -rs -p no:cacheprovider ${source}
                                ${more_for_${name}})
  # A group of which every test has skipped does not read as passed.
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "FLYREC_BUILD=${PROJECT_BINARY_DIR}" TIMEOUT 600
                       SKIP_REGULAR_EXPRESSION "\n[0-9]+ skipped in [^\n]*\n$")
endforeach()
# Only ./dev test apps runs this: the other groups' tests on the runtimes from conda-forge.
add_test(NAME conda_runtimes CONFIGURATIONS apps WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/e2e
         COMMAND ${PYTHON} -B -m pytest -q -rfs -p no:cacheprovider --ignore test_full.py
                 --ignore-glob "*test_applications*.py" -k "pocl7 or intel")
set_tests_properties(applications conda_runtimes PROPERTIES TIMEOUT 3600
                     ENVIRONMENT "FLYREC_BUILD=${PROJECT_BINARY_DIR}")
# These feed flyrec damaged files, or memory that a program writes, so CI runs them under the sanitizers too.
set_tests_properties(commands cuda cuda_questions diff export import recover replay stored tracedat
                     triggers PROPERTIES LABELS parses)
add_test(NAME full_damage COMMAND ${PYTHON} -B -m pytest -q -p no:cacheprovider
         ${CMAKE_CURRENT_SOURCE_DIR}/e2e/test_tracedat.py -k random_damage)
set_tests_properties(full_damage PROPERTIES LABELS full
                     ENVIRONMENT "FLYREC_BUILD=${PROJECT_BINARY_DIR};FLYREC_TEST_DAMAGES=3000")
add_test(NAME full_reduce COMMAND ${PYTHON} -B -m pytest -q -p no:cacheprovider
         ${CMAKE_CURRENT_SOURCE_DIR}/e2e/test_reduce.py)
add_test(NAME full_attach COMMAND ${PYTHON} -B -m pytest -q -p no:cacheprovider
         ${CMAKE_CURRENT_SOURCE_DIR}/e2e/test_attach.py -k waiting_for_the_host)
set_tests_properties(full_attach full_reduce PROPERTIES LABELS full
                     ENVIRONMENT "FLYREC_BUILD=${PROJECT_BINARY_DIR};FLYREC_TEST_SLOW=1")
add_test(NAME full_generated COMMAND ${PYTHON} -B -m pytest -q -p no:cacheprovider
         ${CMAKE_CURRENT_SOURCE_DIR}/e2e/test_generated.py)
set_tests_properties(full_generated PROPERTIES LABELS full TIMEOUT 7200
                     ENVIRONMENT "FLYREC_BUILD=${PROJECT_BINARY_DIR};FLYREC_TEST_PROGRAMS=20000")
add_test(NAME full_mutations COMMAND ${PYTHON} -B -m pytest -q -s -p no:cacheprovider
         ${CMAKE_CURRENT_SOURCE_DIR}/e2e/test_mutations.py -k nine_in_ten)
set_tests_properties(full_mutations PROPERTIES LABELS full TIMEOUT 7200
                     ENVIRONMENT "FLYREC_BUILD=${PROJECT_BINARY_DIR};FLYREC_TEST_MUTANTS=1")
add_test(NAME full_service COMMAND ${PYTHON} -B -m pytest -q -s -p no:cacheprovider
         ${CMAKE_CURRENT_SOURCE_DIR}/e2e/test_triggers.py -k after_a_service)
set_tests_properties(full_service PROPERTIES LABELS full
                     ENVIRONMENT "FLYREC_BUILD=${PROJECT_BINARY_DIR};FLYREC_TEST_SERVICE_SECONDS=600")
add_test(NAME full_threads COMMAND ${PYTHON} -B -m pytest -q -p no:cacheprovider
         ${CMAKE_CURRENT_SOURCE_DIR}/e2e/test_hosts.py -k many_short_threads)
set_tests_properties(full_threads PROPERTIES LABELS full
                     ENVIRONMENT "FLYREC_BUILD=${PROJECT_BINARY_DIR};FLYREC_TEST_THREADS=100000")
set_tests_properties(capture device hosts launches replay PROPERTIES COST 50)
set_tests_properties(applications real_programs PROPERTIES LABELS real COST 100)
set_tests_properties(full PROPERTIES LABELS full TIMEOUT 7200)
set_tests_properties(install PROPERTIES LABELS real)
set_property(TEST import interception library recover stored tracedat APPEND PROPERTY LABELS emulated)

add_subdirectory(dax)
add_subdirectory(fuzz)
