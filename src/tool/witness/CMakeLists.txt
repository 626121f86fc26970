add_executable(signal-witness witness.c)
set_target_properties(signal-witness PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/flyrec")
add_dependencies(flyrec signal-witness)
install(TARGETS signal-witness RUNTIME DESTINATION lib/flyrec)
