file(GLOB_RECURSE generators ${CMAKE_CURRENT_LIST_DIR}/*.cpp ${CMAKE_CURRENT_LIST_DIR}/*.hpp)
foreach(generator IN LISTS generators)
  file(SHA256 ${generator} hash)
  string(SHA256 combined "${combined}${hash}")
endforeach()
file(WRITE ${OUTPUT} "#include \"codegen/fingerprint.hpp\"
const char* const weft::codegen::fingerprint = \"weft ${VERSION} ${combined}\";
")
