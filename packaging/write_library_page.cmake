# Writes the page PAGE of section 3 into FOLDER, and a link to it for each function and macro.
execute_process(
  COMMAND "${AWK}" -v "page=${PAGE}" -v "purpose=${PURPOSE}" -v "version=${VERSION}"
          -v "header=${HEADER}" -v "link=${LINK}" -v "chapter=${CHAPTER}" -v "until=${UNTIL}"
          -v "also=${ALSO}" -f "${CMAKE_CURRENT_LIST_DIR}/header_to_roff.awk"
          "${CMAKE_CURRENT_LIST_DIR}/../include/flyrec/${HEADER}"
  OUTPUT_VARIABLE page RESULT_VARIABLE status)
if(NOT status EQUAL 0)
  message(FATAL_ERROR "header_to_roff.awk ${HEADER}: ${status}")
endif()
file(WRITE "${FOLDER}/${PAGE}.3" "${page}")

string(REGEX MATCH "SH NAME\n[^,]*, ([A-Za-z0-9_, ]*[A-Za-z0-9])" names "${page}")
string(REPLACE ", " ";" names "${CMAKE_MATCH_1}")
foreach(name IN LISTS names)
  file(CREATE_LINK "${PAGE}.3" "${FOLDER}/${name}.3" SYMBOLIC)
endforeach()
