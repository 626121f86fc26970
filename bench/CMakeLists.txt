set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

add_executable(bench apps.c bench.c capture.c check.c cuda.c device.c explain.c export.c incidents.c job.c
               opencl.c probes.c recorder.c rounds.c run.c scale.c sites.c tensors.c times.c tracedat.c)
target_compile_definitions(bench PRIVATE FLYREC_COMMAND="$<TARGET_FILE:flyrec>"
                           FLYREC_PRELOAD="$<TARGET_FILE:flyrec-preload>"
                           BENCH_FOLDER="${CMAKE_CURRENT_BINARY_DIR}"
                           BENCH_SOURCE="${CMAKE_CURRENT_SOURCE_DIR}")

add_executable(workload workload.c)
target_include_directories(workload SYSTEM PRIVATE "${OPENCL_INCLUDE_DIR}")
target_link_libraries(workload PRIVATE ${OPENCL_LIBRARY} ${NETTLE_LIBRARY})

add_executable(queues queues.c)
target_include_directories(queues SYSTEM PRIVATE "${OPENCL_INCLUDE_DIR}")
target_link_libraries(queues PRIVATE ${OPENCL_LIBRARY})

add_executable(many_kernels many_kernels.c)
target_include_directories(many_kernels SYSTEM PRIVATE "${OPENCL_INCLUDE_DIR}")
target_link_libraries(many_kernels PRIVATE ${OPENCL_LIBRARY})

add_executable(kernel kernel.c run.c)
target_compile_definitions(kernel PRIVATE BENCH_SOURCE="${CMAKE_CURRENT_SOURCE_DIR}")
target_include_directories(kernel SYSTEM PRIVATE "${OPENCL_INCLUDE_DIR}")
target_link_libraries(kernel PRIVATE ${OPENCL_LIBRARY})

add_executable(site_timer site_timer.c)
target_link_libraries(site_timer PRIVATE flyrec-core)
target_link_options(site_timer PRIVATE LINKER:--export-dynamic-symbol=call_api)

add_executable(unattached unattached.c)
target_include_directories(unattached PRIVATE ../include)

add_executable(points points.c)
target_link_libraries(points PRIVATE flyrec-library Threads::Threads)

add_executable(dat_maker dat_maker.c)
target_link_libraries(dat_maker PRIVATE flyrec-tracedat)
add_executable(dat_repeater dat_repeater.c)
target_link_libraries(dat_repeater PRIVATE flyrec-core)

# The same loops with the header and the library of release 0.1.0, if ./dev bench has built that.
set(baseline "${PROJECT_BINARY_DIR}/baseline")
if(EXISTS "${baseline}/lib/libflyrec.so")
  add_executable(baseline_points points.c)
  set_target_properties(baseline_points PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  target_include_directories(baseline_points PRIVATE "${baseline}/source/include")
  target_link_libraries(baseline_points PRIVATE "${baseline}/lib/libflyrec.so" Threads::Threads)
endif()

if(FLYREC_BENCH_LTTNG)
  add_executable(lttng_points points.c)
  set_target_properties(lttng_points PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  target_compile_definitions(lttng_points PRIVATE WITH_LTTNG)
  target_include_directories(lttng_points PRIVATE .)
  target_link_libraries(lttng_points PRIVATE lttng-ust Threads::Threads ${CMAKE_DL_LIBS})
endif()
