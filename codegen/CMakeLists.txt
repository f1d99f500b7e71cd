if(WEFT_WITH_CUDA)
  weft_layer(weft_codegen USES weft_dsl EXCLUDE /no_nvrtc.cpp$)
  target_include_directories(weft_codegen SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  set_source_files_properties(cuda/nvrtc.cpp PROPERTIES
                              COMPILE_DEFINITIONS WEFT_CUDA_LIBRARY_DIR="${CUDAToolkit_LIBRARY_DIR}")
else()
  weft_layer(weft_codegen USES weft_dsl EXCLUDE /nvrtc.cpp$)
endif()

llvm_map_components_to_libnames(llvm_libraries orcjit passes nativecodegen)
target_include_directories(weft_codegen SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_link_libraries(weft_codegen PRIVATE ${llvm_libraries} ${CMAKE_DL_LIBS})

# The kernel cache key includes a hash of this directory, so a changed code generator invalidates the cache.
file(GLOB_RECURSE generators CONFIGURE_DEPENDS *.cpp *.hpp)
set(fingerprint ${CMAKE_CURRENT_BINARY_DIR}/codegen_fingerprint.cpp)
add_custom_command(OUTPUT ${fingerprint}
                   COMMAND ${CMAKE_COMMAND} -DVERSION=${PROJECT_VERSION} -DOUTPUT=${fingerprint}
                           -P ${CMAKE_CURRENT_SOURCE_DIR}/fingerprint.cmake
                   DEPENDS ${generators} fingerprint.cmake VERBATIM)
target_sources(weft_codegen PRIVATE ${fingerprint})
