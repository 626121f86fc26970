# The modules are built by the tests, with the build system of the kernel that they are for.
find_program(PYTHON python3 HINTS /usr/bin REQUIRED)

function(add_kernel_test name file label timeout)
  add_test(NAME ${name} COMMAND ${PYTHON} -B -m pytest -q -rs -p no:cacheprovider
                                ${CMAKE_CURRENT_SOURCE_DIR}/${file})
  set_tests_properties(${name} PROPERTIES LABELS ${label} TIMEOUT ${timeout} ENVIRONMENT
                       "FLYREC_BUILD=${PROJECT_BINARY_DIR};PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/e2e")
endfunction()

add_kernel_test(kernel test_kernel.py real 900)
add_kernel_test(kernel_dumps test_dumps.py parses 600)
add_kernel_test(early-boot test_early_boot.py full 3600)
add_kernel_test(kernel_full test_full.py full 1800)
add_kernel_test(kernel_current test_kernel.py full 1800)
set_property(TEST kernel_current APPEND PROPERTY ENVIRONMENT FLYREC_TEST_KERNEL=current)
set_tests_properties(kernel PROPERTIES COST 90)
