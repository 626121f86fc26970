include(GNUInstallDirs)

file(GLOB scripts CONFIGURE_DEPENDS *.bt table)
foreach(script IN LISTS scripts)
  get_filename_component(name ${script} NAME)
  configure_file(${script} "${PROJECT_BINARY_DIR}/share/flyrec/probes/${name}" COPYONLY)
endforeach()
install(PROGRAMS ${scripts} DESTINATION "${CMAKE_INSTALL_DATADIR}/flyrec/probes")
