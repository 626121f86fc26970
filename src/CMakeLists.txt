include(${PROJECT_SOURCE_DIR}/cmake/OpenCLNames.cmake)
list_opencl_names("${OPENCL_INCLUDE_DIR}" "${CMAKE_CURRENT_BINARY_DIR}")

add_compile_options($<$<COMPILE_LANGUAGE:C>:-Wconversion> -Wno-sign-conversion)
include_directories(. ../include "${CMAKE_CURRENT_BINARY_DIR}" SYSTEM "${OPENCL_INCLUDE_DIR}")

set(public_headers $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)

function(sources_in variable)
  list(TRANSFORM ARGN APPEND "/*.[cS]" OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE found CONFIGURE_DEPENDS ${patterns})
  set(${variable} ${found} PARENT_SCOPE)
endfunction()

# What both sides are made from needs libc alone.
sources_in(shared shared)
sources_in(code shared/code)
list(REMOVE_ITEM shared ${code})
sources_in(recorder inproc/recorder)
list(FILTER recorder EXCLUDE REGEX "/recorder/forwarding\\.c$")
sources_in(tracer inproc/tracer shared/code)
sources_in(files util tracedat)
sources_in(tool tool)
list(FILTER tool EXCLUDE REGEX "/tool/(witness/|cases/plugin/|cli/(runner_)?main\\.c$)")

# A library that runs inside other people's programs, and exports what inproc/FOLDER/exports.map lists.
function(add_guest_library name folder)
  add_library(${name} SHARED ${shared} ${${folder}})
  target_compile_options(${name} PRIVATE -ffunction-sections -fdata-sections -fno-plt)
  # Joining the fields of an event into vectors makes loads wait for stores; see inproc/recorder/inline_write.h.
  target_compile_options(${name} PRIVATE -fno-tree-slp-vectorize)
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    # A prefetch for writing. Processors that lack it ignore it.
    target_compile_options(${name} PRIVATE -mprfchw)
  endif()
  target_link_libraries(${name} PRIVATE Threads::Threads)
  target_link_options(${name} PRIVATE LINKER:-z,defs,-z,nodelete,-z,now,--gc-sections
                      "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/inproc/${folder}/exports.map")
endfunction()

add_guest_library(flyrec-library recorder)
set_target_properties(flyrec-library PROPERTIES OUTPUT_NAME flyrec SOVERSION 1)
target_include_directories(flyrec-library PUBLIC ${public_headers})
target_sources(flyrec-library PRIVATE inproc/recorder/forwarding.c)
target_compile_options(flyrec-library PRIVATE -include inproc/recorder/symbol_prefix.h)
target_link_options(flyrec-library PRIVATE LINKER:-Bsymbolic)

# The tracer has a recorder of its own, since a program may bring any release of libflyrec.so.
add_guest_library(flyrec-preload tracer)
target_sources(flyrec-preload PRIVATE ${recorder})
target_link_libraries(flyrec-preload PRIVATE supc++ ${CMAKE_DL_LIBS})
# It has libgcc's unwinder to itself, and changes it; see inproc/tracer/sites/unwind.c.
target_link_options(flyrec-preload PRIVATE -static-libgcc LINKER:--wrap=_Unwind_Find_FDE)
# It exports each function of libflyrec twice; inproc/recorder/entries.def says why. Its own calls use the
# second name, which no other library has.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS inproc/recorder/entries.def)
file(STRINGS inproc/recorder/entries.def entries REGEX "^ENTRY")
list(TRANSFORM entries REPLACE "ENTRY\\((.*)\\)" "LINKER:--defsym=flyrec_\\1=flyrec_tracer_\\1")
target_link_options(flyrec-preload PRIVATE ${entries})
target_compile_options(flyrec-preload PRIVATE -include inproc/recorder/symbol_prefix.h)
target_compile_definitions(flyrec-preload PRIVATE INSIDE_TRACER)

# Reading and writing trace.dat, for the command and as a library.
set(file_libraries ${ZSTD_LIBRARY} ${ZLIB_LIBRARY} ${TRACEEVENT_LIBRARY})
add_library(flyrec-files OBJECT ${shared} ${files})
target_compile_options(flyrec-files PRIVATE -ffunction-sections -fdata-sections)
add_library(flyrec-tracedat SHARED $<TARGET_OBJECTS:flyrec-files>)
set_target_properties(flyrec-tracedat PROPERTIES SOVERSION 1)
target_include_directories(flyrec-tracedat PUBLIC ${public_headers})
target_link_libraries(flyrec-tracedat PRIVATE ${file_libraries} Threads::Threads m)
target_link_options(flyrec-tracedat PRIVATE LINKER:-z,defs,--gc-sections,--wrap=free
                    "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/tracedat/exports.map")

# All that can run outside a traced program, for the command, the unit tests and the fuzz targets.
list(FILTER tracer EXCLUDE REGEX "/inproc/tracer/((opencl|cuda|call|loader)/|operators/(cpython|dispatch|torch_mode|usual_values)\\.c)")
add_library(flyrec-core STATIC ${recorder} ${tracer} ${tool} $<TARGET_OBJECTS:flyrec-files>)
target_include_directories(flyrec-core PUBLIC . ../include)
target_link_libraries(flyrec-core PUBLIC ${file_libraries} ${JSON_LIBRARY} ${CSV_LIBRARY}
                      ${NETTLE_LIBRARY} ${DW_LIBRARY} ${KDUMPFILE_LIBRARY} ${SQLITE_LIBRARY} supc++
                      Threads::Threads ${CMAKE_DL_LIBS} m)
target_link_libraries(flyrec-core PUBLIC ${TRACEFS_LIBRARY})
target_include_directories(flyrec-core SYSTEM PRIVATE ${TRACEFS_INCLUDE_DIR} ${TRACEEVENT_INCLUDE_DIR})
target_link_options(flyrec-core INTERFACE LINKER:--wrap=_Unwind_Find_FDE)

file(GLOB_RECURSE preludes tool/cases/replay/prelude.h)
set_source_files_properties(tool/cases/replay/preludes.S PROPERTIES OBJECT_DEPENDS "${preludes}"
                            COMPILE_OPTIONS "-Wa,-I${CMAKE_CURRENT_SOURCE_DIR}")

# Kernels are given it from beside the libraries.
configure_file(../include/flyrec/device.h ../include/flyrec/device.h COPYONLY)

# The Python module lies beside the libraries. A file in the place of each __pycache__ keeps Python from
# writing into an installed tree.
file(GLOB_RECURSE python_files CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/inproc" inproc/python/*.py)
foreach(name IN LISTS python_files)
  get_filename_component(folder ${name} DIRECTORY)
  configure_file(inproc/${name} "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/flyrec/${name}" COPYONLY)
  file(TOUCH "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/flyrec/${folder}/__pycache__")
endforeach()

file(GLOB page_files CONFIGURE_DEPENDS tool/analysis/export/page/*)
set_source_files_properties(tool/analysis/export/page.S PROPERTIES OBJECT_DEPENDS "${page_files}"
                            COMPILE_OPTIONS "-Wa,-I${CMAKE_CURRENT_SOURCE_DIR}")

add_executable(flyrec tool/cli/main.c)
target_link_libraries(flyrec PRIVATE flyrec-core)

# It opens drivers, so it must have no shared library that one of those might bring; see
# tool/cases/replay/runner.h. It takes only the code that it reaches, and archives of what that needs.
add_executable(flyrec-runner tool/cli/runner_main.c)
target_link_libraries(flyrec-runner PRIVATE $<TARGET_FILE:flyrec-core>)
foreach(name ZSTD JSON NETTLE)
  string(REGEX REPLACE "\\.so$" .a archive "${${name}_LIBRARY}")
  if(NOT EXISTS "${archive}")
    message(WARNING "There is no ${archive}, so under flyrec replay a driver cannot use its own copy of that library.")
    set(archive "${${name}_LIBRARY}")
  endif()
  target_link_libraries(flyrec-runner PRIVATE "${archive}")
endforeach()
target_link_libraries(flyrec-runner PRIVATE supc++ Threads::Threads ${CMAKE_DL_LIBS} m)
if(FLYREC_SANITIZE)
  # AddressSanitizer refers to every variable, so the linker leaves nothing out.
  target_link_libraries(flyrec-runner PRIVATE flyrec-core)
endif()
target_link_options(flyrec-runner PRIVATE -static-libgcc LINKER:--gc-sections)
target_compile_options(flyrec-core PRIVATE -ffunction-sections -fdata-sections)
# A search path of the program's would apply to the drivers too.
set_target_properties(flyrec-runner PROPERTIES SKIP_BUILD_RPATH ON
                      RUNTIME_OUTPUT_DIRECTORY "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}")
add_dependencies(flyrec-runner flyrec-core)
add_dependencies(flyrec flyrec-preload flyrec-library flyrec-runner)
add_subdirectory(tool/cases/plugin)

# For a test that has the recorder's atomics checked.
set(RECORDER_SOURCES ${shared} ${recorder} PARENT_SCOPE)

if(FLYREC_LTO AND NOT FLYREC_SANITIZE)
  # The work on each event crosses several small files.
  include(CheckIPOSupported)
  check_ipo_supported(RESULT across_files LANGUAGES C)
  set_target_properties(flyrec-library flyrec-preload flyrec-files flyrec-tracedat flyrec-core flyrec
                        flyrec-runner PROPERTIES INTERPROCEDURAL_OPTIMIZATION ${across_files})
  if(across_files AND CMAKE_C_COMPILER_ID STREQUAL Clang)
    target_link_options(flyrec-core INTERFACE -flto=thin) # GCC's linker needs no telling
  endif()
elseif(FLYREC_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  foreach(name flyrec-files flyrec-tracedat flyrec-core flyrec-runner)
    target_compile_options(${name} PUBLIC ${sanitizers})
    target_link_options(${name} PUBLIC ${sanitizers})
  endforeach()
  # At -Og, gcc cannot inline what xxHash says that it must.
  set_source_files_properties(inproc/tracer/values/digest.c inproc/tracer/objects/host_memory.c
                              tracedat/checksum.c tool/analysis/export/packed_items.c
                              tool/analysis/export/timeline.c
                              PROPERTIES COMPILE_DEFINITIONS XXH_NO_INLINE_HINTS=1)
  # They are loaded into programs that have no sanitizer runtime.
  foreach(name flyrec-library flyrec-preload)
    target_compile_options(${name} PRIVATE -fsanitize=undefined -fsanitize-undefined-trap-on-error)
  endforeach()
endif()

# They need no OpenCL, as the other examples do.
add_subdirectory(../examples/tracedat ../examples/tracedat)
