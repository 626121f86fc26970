set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

add_executable(bench bench.c)

add_executable(workload workload.c)
target_include_directories(workload SYSTEM PRIVATE "${OPENCL_INCLUDE_DIR}")
target_link_libraries(workload PRIVATE ${OPENCL_LIBRARY})
