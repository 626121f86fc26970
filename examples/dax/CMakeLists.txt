set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

# Of flyrec it needs one header, and nothing to link.
add_library(dax SHARED check.c commands.c compute.c context.c cycles.c engine.c pieces.c probes.c
                       queue.c unzip.c)
target_include_directories(dax PUBLIC . PRIVATE "${PROJECT_SOURCE_DIR}/include")
target_link_libraries(dax PRIVATE Threads::Threads)

add_executable(query query.c)
target_link_libraries(query PRIVATE dax)
