# The layout is always bin, include, lib and share: the command finds the libraries, and those find
# the device's header, by their place beside it. So an installed tree can be moved.
include(CMakePackageConfigHelpers)

set_target_properties(flyrec-library PROPERTIES EXPORT_NAME flyrec)
set_target_properties(flyrec-tracedat PROPERTIES EXPORT_NAME tracedat)
install(TARGETS flyrec flyrec-preload RUNTIME DESTINATION bin LIBRARY DESTINATION lib)
install(TARGETS flyrec-runner RUNTIME DESTINATION lib)
install(TARGETS flyrec-library flyrec-tracedat EXPORT flyrec LIBRARY DESTINATION lib
        INCLUDES DESTINATION include)
install(DIRECTORY ../include/flyrec DESTINATION include)
install(DIRECTORY "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/flyrec/python" DESTINATION lib/flyrec)

install(EXPORT flyrec NAMESPACE flyrec:: FILE flyrecConfig.cmake DESTINATION lib/cmake/flyrec)
write_basic_package_version_file(flyrecConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/flyrecConfigVersion.cmake" DESTINATION lib/cmake/flyrec)

function(describe_to_pkg_config name description)
  configure_file(library.pc.in ${name}.pc @ONLY)
  install(FILES "${CMAKE_CURRENT_BINARY_DIR}/${name}.pc" DESTINATION lib/pkgconfig)
endfunction()
describe_to_pkg_config(flyrec "A flight recorder for libraries and drivers")
describe_to_pkg_config(flyrec-tracedat "Writes and reads trace.dat files")

install(FILES flyrec.bash RENAME flyrec DESTINATION share/bash-completion/completions)
# Debian's zsh looks in one folder under /usr, and in the other under any other prefix.
install(CODE "
  set(folder site-functions)
  if(CMAKE_INSTALL_PREFIX STREQUAL /usr)
    set(folder vendor-completions)
  endif()
  file(INSTALL \"${CMAKE_CURRENT_SOURCE_DIR}/flyrec.zsh\" RENAME _flyrec
       DESTINATION \"\${CMAKE_INSTALL_PREFIX}/share/zsh/\${folder}\")")

install(FILES ../README.md ../CHANGELOG.md ../CONTRIBUTING.md DESTINATION share/doc/flyrec)
install(FILES ../LICENSE RENAME copyright DESTINATION share/doc/flyrec)
# With the files that its pages link to.
install(DIRECTORY ../docs ../examples ../include DESTINATION share/doc/flyrec)
install(DIRECTORY ../kernel/include ../kernel/example DESTINATION share/doc/flyrec/kernel
        FILES_MATCHING PATTERN *.[ch] PATTERN Kbuild PATTERN *.mod.c EXCLUDE
        PATTERN flyrec_built.h EXCLUDE)

if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR)
  set(pages "${PROJECT_BINARY_DIR}/share/man/man1")
  add_custom_command(
    OUTPUT "${pages}/flyrec.1" DEPENDS flyrec write_manual.cmake VERBATIM
    COMMAND ${CMAKE_COMMAND} "-DFLYREC=${CMAKE_CROSSCOMPILING_EMULATOR};$<TARGET_FILE:flyrec>"
            "-DFOLDER=${pages}" -P "${CMAKE_CURRENT_SOURCE_DIR}/write_manual.cmake")
  add_custom_target(manual ALL DEPENDS "${pages}/flyrec.1")
  install(DIRECTORY "${pages}" DESTINATION share/man)
endif()

# The pages of the libraries are made from their headers; header_to_roff.awk has the variables.
find_program(AWK NAMES awk mawk gawk REQUIRED)
set(man "${PROJECT_BINARY_DIR}/share/man")
function(describe_header page header purpose)
  list(TRANSFORM ARGN PREPEND -D)
  add_custom_command(
    OUTPUT "${man}/man3/${page}.3" VERBATIM
    DEPENDS ../include/flyrec/${header} header_to_roff.awk write_library_page.cmake
    COMMAND ${CMAKE_COMMAND} "-DAWK=${AWK}" "-DFOLDER=${man}/man3" -DVERSION=${PROJECT_VERSION}
            -DPAGE=${page} -DHEADER=${header} "-DPURPOSE=${purpose}" ${ARGN}
            -P "${CMAKE_CURRENT_SOURCE_DIR}/write_library_page.cmake")
  add_custom_target(manual-${page} ALL DEPENDS "${man}/man3/${page}.3")
endfunction()
describe_header(libflyrec flyrec.h "a flight recorder for libraries and drivers"
                LINK=flyrec CHAPTER=host-trace-points.md UNTIL=^Internals)
describe_header(libflyrec-tracedat tracedat.h "write and read trace.dat files"
                LINK=flyrec-tracedat CHAPTER=trace-dat-files.md)
describe_header(flyrec-command command.h "probes for the commands of an offload library"
                CHAPTER=usdt-probes.md UNTIL=^Internals)
describe_header(flyrec-device device.h "trace points in device code"
                CHAPTER=device-trace-points.md "UNTIL=^The region" ALSO=^Freestanding)
configure_file(flyrec-config.5.in "${man}/man5/flyrec-config.5" @ONLY)
install(DIRECTORY "${man}/man3" "${man}/man5" DESTINATION share/man)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The flyrec developers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "strace and a flight recorder for accelerator programs")
set(CPACK_PACKAGE_DESCRIPTION
    "flyrec shows each launch of an OpenCL or CUDA program with its values, keeps
every event through a crash, replays one launch as a test, and writes trace.dat
files. The package also has its libraries and their headers.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# CPack's own list would take the preloaded library for one that programs link.
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA "${CMAKE_CURRENT_BINARY_DIR}/shlibs")
file(GENERATE OUTPUT shlibs CONTENT "\
libflyrec $<TARGET_PROPERTY:flyrec-library,SOVERSION> flyrec (>= ${PROJECT_VERSION})
libflyrec-tracedat $<TARGET_PROPERTY:flyrec-tracedat,SOVERSION> flyrec (>= ${PROJECT_VERSION})
")
# Opened at run time: the loader by replay and doctor, the plugins for a kernel's events, and the checker.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "ocl-icd-libopencl1 | libopencl1, libtraceevent1-plugin, oclgrind")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "bpftrace, kernelshark, pocl-opencl-icd, trace-cmd")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
