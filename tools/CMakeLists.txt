weft_layer(weft_jobs USES weft_kernels weft_runtime weft_dsl nlohmann_json::nlohmann_json
           EXCLUDE "/tools/(benchmarks|c_api|cli|package)/[^/]*$")
target_include_directories(weft_jobs SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_include_directories(weft_jobs INTERFACE ${PROJECT_SOURCE_DIR})
weft_precompile(weft_jobs <weft/weft.hpp> <nlohmann/json.hpp>)
weft_layer(weft_c_api USES weft_jobs EXCLUDE "/tools/(benchmarks|cli|formats|jobs|package)/[^/]*$")
set_source_files_properties(c_api/handles.cpp cli/main.cpp PROPERTIES COMPILE_DEFINITIONS WEFT_VERSION="${PROJECT_VERSION}")

# libweft.so does not export the job library, so programs link its objects. They use only the public API below it.
file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(weft_cli ${cli_sources})
set_target_properties(weft_cli PROPERTIES OUTPUT_NAME weft)
target_link_libraries(weft_cli PRIVATE weft::weft weft_jobs CLI11::CLI11)
target_link_options(weft_cli PRIVATE LINKER:--as-needed)

if(WEFT_TESTS)
  foreach(benchmark elastic gpu_primitives gpu_sweep latency primitives)
    add_executable(weft_${benchmark} benchmarks/${benchmark}.cpp)
    target_link_libraries(weft_${benchmark} PRIVATE weft::weft weft_jobs CLI11::CLI11)
  endforeach()
endif()

include(package/install.cmake)
