# A host program may load other versions of oneTBB and METIS, before or after Weft. Debian has no static builds of
# them, so libweft.so is edited after linking to use copies whose sonames and symbols are private.
set(bundle_dir ${PROJECT_BINARY_DIR}/bundled)
add_executable(weft_isolate_libraries ${CMAKE_CURRENT_LIST_DIR}/isolate_libraries.cpp)
set_target_properties(weft PROPERTIES BUILD_RPATH ${bundle_dir})
add_custom_command(TARGET weft POST_BUILD
                   COMMAND weft_isolate_libraries $<TARGET_FILE:weft> ${bundle_dir}
                           $<TARGET_FILE:TBB::tbb> $<TARGET_FILE:weft_metis> VERBATIM)
