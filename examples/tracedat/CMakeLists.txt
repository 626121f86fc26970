set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

foreach(name write_jobs longest_pause)
  add_executable(${name} ${name}.c)
  target_link_libraries(${name} PRIVATE flyrec-tracedat)
endforeach()
