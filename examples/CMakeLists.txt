set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

add_executable(saxpy saxpy.c)
target_include_directories(saxpy SYSTEM PRIVATE "${OPENCL_INCLUDE_DIR}")
target_link_libraries(saxpy PRIVATE ${OPENCL_LIBRARY})

add_executable(dma_driver dma_driver.c)
target_link_libraries(dma_driver PRIVATE flyrec-library Threads::Threads)
