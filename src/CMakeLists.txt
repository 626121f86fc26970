include(${PROJECT_SOURCE_DIR}/cmake/OpenCLNames.cmake)
list_opencl_names("${OPENCL_INCLUDE_DIR}" "${CMAKE_CURRENT_BINARY_DIR}")

add_compile_options($<$<COMPILE_LANGUAGE:C>:-Wconversion> -Wno-sign-conversion)
include_directories(. "${CMAKE_CURRENT_BINARY_DIR}" SYSTEM "${OPENCL_INCLUDE_DIR}")

function(sources_in variable)
  list(TRANSFORM ARGN APPEND "/*.[cS]" OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE found CONFIGURE_DEPENDS ${patterns})
  set(${variable} ${found} PARENT_SCOPE)
endfunction()

# What both sides are made from needs libc alone.
sources_in(shared base ring arena schema)
sources_in(inside recorder intercept)
sources_in(outside util tracedat collect model render)
sources_in(cli cli)

add_library(flyrec-preload SHARED ${shared} ${inside})
target_compile_options(flyrec-preload PRIVATE -ffunction-sections -fdata-sections -fno-plt)
target_link_libraries(flyrec-preload PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(flyrec-preload PRIVATE LINKER:-z,defs,-z,nodelete,-z,now,--gc-sections
                    "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/intercept/exports.map")

# All that can run outside a traced program, for the command and for the unit tests.
list(FILTER inside EXCLUDE REGEX "/intercept/(opencl/|hook)")
add_library(flyrec-core STATIC ${shared} ${inside} ${outside})
target_include_directories(flyrec-core PUBLIC .)
target_link_libraries(flyrec-core PUBLIC ${ZSTD_LIBRARY} Threads::Threads m)

add_executable(flyrec ${cli})
target_link_libraries(flyrec PRIVATE flyrec-core)
add_dependencies(flyrec flyrec-preload)

if(NOT FLYREC_SANITIZE)
  # The work on each event crosses several small files.
  include(CheckIPOSupported)
  check_ipo_supported(RESULT across_files LANGUAGES C)
  set_target_properties(flyrec-preload flyrec-core flyrec PROPERTIES INTERPROCEDURAL_OPTIMIZATION ${across_files})
else()
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  target_compile_options(flyrec-core PUBLIC ${sanitizers})
  target_link_options(flyrec-core PUBLIC ${sanitizers})
  # It is loaded into programs that have no sanitizer runtime.
  target_compile_options(flyrec-preload PRIVATE -fsanitize=undefined -fsanitize-undefined-trap-on-error)
endif()
