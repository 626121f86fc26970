set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

add_library(example-firmware MODULE firmware.c)
set_target_properties(example-firmware PROPERTIES OUTPUT_NAME firmware PREFIX "" SUFFIX .elf)
target_include_directories(example-firmware PRIVATE "${PROJECT_SOURCE_DIR}/include")
target_compile_options(example-firmware PRIVATE -ffreestanding -DFLYREC_DEVICE_TRACE)
target_link_options(example-firmware PRIVATE -nostdlib)
target_link_libraries(example-firmware PRIVATE gcc)

add_executable(example-host host.c)
set_target_properties(example-host PROPERTIES OUTPUT_NAME host)
target_link_libraries(example-host PRIVATE flyrec-library ${CMAKE_DL_LIBS})
