add_executable(saxpy saxpy.c)
set_target_properties(saxpy PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/examples")
target_include_directories(saxpy SYSTEM PRIVATE "${OPENCL_INCLUDE_DIR}")
target_link_libraries(saxpy PRIVATE ${OPENCL_LIBRARY})
