set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

foreach(name saxpy pipeline overlap handoff)
  add_executable(${name} ${name}.c)
  target_include_directories(${name} SYSTEM PRIVATE "${OPENCL_INCLUDE_DIR}")
  target_link_libraries(${name} PRIVATE ${OPENCL_LIBRARY})
endforeach()

target_compile_definitions(handoff PRIVATE FLYREC_INCLUDE="${PROJECT_BINARY_DIR}/include")

add_executable(dma_driver dma_driver.c)
target_link_libraries(dma_driver PRIVATE flyrec-library Threads::Threads)

add_subdirectory(dax)
add_subdirectory(freestanding)
