find_library(SQLITE_LIBRARY sqlite3 REQUIRED)
target_link_libraries(flyrec-core PUBLIC ${SQLITE_LIBRARY})

file(GLOB page_files CONFIGURE_DEPENDS export/page/*.html export/page/*.css export/page/*.js)
set_source_files_properties(export/page.S PROPERTIES OBJECT_DEPENDS "${page_files}"
                            COMPILE_OPTIONS "-Wa,-I${CMAKE_CURRENT_SOURCE_DIR}")
