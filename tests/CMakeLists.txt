find_package(Catch2 REQUIRED)

# The manual's C++ examples, extracted into one file that tests/docs includes.
set(manual README.md docs/language.md docs/runtime.md docs/courses.md docs/source.md docs/constraints.md docs/embedding.md
           docs/gradients.md docs/deterministic-atomics.md docs/toolbox.md docs/elastic.md)
list(TRANSFORM manual PREPEND ${PROJECT_SOURCE_DIR}/)
set(examples ${CMAKE_CURRENT_BINARY_DIR}/manual_examples.inc)
add_custom_command(OUTPUT ${examples}
                   COMMAND ${CMAKE_COMMAND} "-DPAGES=${manual}" -DOUTPUT=${examples}
                           -P ${CMAKE_CURRENT_SOURCE_DIR}/docs/extract_examples.cmake
                   DEPENDS ${manual} docs/extract_examples.cmake VERBATIM)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
file(GLOB test_sources CONFIGURE_DEPENDS */*_test.cpp)
add_executable(weft_tests ${support_sources} ${test_sources} ${examples})
# The tests only trace and compare, and compile much faster at -O0. The support code is compute-bound, so it is optimized.
target_compile_options(weft_tests PRIVATE -O0)
set_source_files_properties(${support_sources} PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2> SKIP_PRECOMPILE_HEADERS ON)
set_source_files_properties(support/main.cpp PROPERTIES COMPILE_OPTIONS -O0)
target_include_directories(weft_tests PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(weft_tests SYSTEM PRIVATE ${DLPACK_INCLUDE_DIR})
target_link_libraries(weft_tests PRIVATE weft_internal Catch2::Catch2 ${CMAKE_DL_LIBS})
add_dependencies(weft_tests weft_cli)
if(WEFT_UNITY) # Test files reuse private names, so use a precompiled header instead of a unity build.
  target_precompile_headers(weft_tests PRIVATE <filesystem> <fstream> <random> <format> <nlohmann/json.hpp>
                                               <weft/weft.hpp> <tests/support/catch.hpp>)
endif()

if(WEFT_SANITIZE) # Tests call the CUDA driver through their own function pointer types.
  target_compile_options(weft_tests PRIVATE -fno-sanitize=function)
endif()

set(test_environment WEFT_VERIFY_PASSES=1
                     WEFT_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache WEFT_EXAMPLES_DIR=${PROJECT_SOURCE_DIR}/docs/examples
                     WEFT_TEST_DATA_DIR=${CMAKE_CURRENT_SOURCE_DIR}/data)
function(weft_test name filter)
  add_test(NAME ${name} COMMAND weft_tests ${filter})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${test_environment};${ARGN}" SKIP_RETURN_CODE 77)
endfunction()

# Tests tagged [device] run on every kind of device, and those tagged [cuda] only on CUDA devices. Untagged tests
# need at most the CPU.
weft_test(cpu "~[.]~[long]~[reference]~[nvrtc]~[emulator]~[cuda]~[gmsh]~[tetgen]")
# Separate entries, so that CTest runs them in parallel with `cpu`.
weft_test(cpu_long "[long]")
weft_test(cpu_reference "[reference]")
set_tests_properties(cpu cpu_long PROPERTIES COST 100) # Schedule the longest tests first.

# Each of these tags marks the tests that run the mesher of that name.
foreach(mesher gmsh tetgen)
  add_test(NAME ${mesher} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/tools/with_mesher ${mesher} $<TARGET_FILE:weft_tests> "[${mesher}]")
  set_tests_properties(${mesher} PROPERTIES ENVIRONMENT "${test_environment}" SKIP_RETURN_CODE 77)
endforeach()

add_executable(weft_stress stress/stress.cpp)
if(WEFT_SANITIZE STREQUAL thread) # The TSan build has only this program, which needs only the lower layers.
  target_link_libraries(weft_stress PRIVATE weft_dsl weft_codegen weft_runtime)
else()
  target_link_libraries(weft_stress PRIVATE weft::weft)
endif()
function(weft_stress_test name kind size)
  add_test(NAME ${name} COMMAND weft_stress ${kind} ${size})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "WEFT_CACHE_DIR=${PROJECT_BINARY_DIR}/stress-cache;${ARGN}")
endfunction()
weft_stress_test(threads threads 200)

if(WEFT_SANITIZE MATCHES fuzzer)
  file(GLOB fuzzers CONFIGURE_DEPENDS fuzz/*_fuzzer.cpp)
  foreach(source IN LISTS fuzzers)
    cmake_path(GET source STEM name)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE weft_internal -fsanitize=fuzzer)
  endforeach()
elseif(NOT WEFT_SANITIZE)
  weft_stress_test(memory memory 2000)
  if(WEFT_INSTALL)
    add_test(NAME package COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/package/check ${PROJECT_BINARY_DIR})
    set_tests_properties(package PROPERTIES ENVIRONMENT "WEFT_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache")
  endif()
endif()

# These tests are skipped unless Python can import Warp. tools/test --warp installs it in build/venv.
function(weft_warp_test name script)
  add_test(NAME ${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/warp/with_warp ${PROJECT_BINARY_DIR}
                                ${PROJECT_SOURCE_DIR}/${script} $<TARGET_FILE:weft_cli>)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "WEFT_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache;${ARGN}"
                       SKIP_RETURN_CODE 77 RESOURCE_LOCK warp_cache)
endfunction()
weft_warp_test(warp tests/warp/differential.py)
weft_warp_test(warp_gradients tests/warp/gradients.py)
weft_warp_test(warp_examples tests/warp/examples.py)
weft_warp_test(warp_table tests/warp/builtins_table.py)
add_test(NAME builtins_page COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/warp/builtins_table.py $<TARGET_FILE:weft_cli>)

if(WEFT_WITH_CUDA)
  set(emulator_dir ${PROJECT_BINARY_DIR}/cuda_emulator)
  add_library(emulator_cuda MODULE cuda_emulator/driver.cpp cuda_emulator/execute.cpp cuda_emulator/gpu.cpp cuda_emulator/graphs.cpp)
  find_package(Boost CONFIG REQUIRED COMPONENTS context)
  target_link_libraries(emulator_cuda PRIVATE Boost::context)
  add_library(emulator_nvrtc MODULE cuda_emulator/nvrtc.cpp)
  foreach(library emulator_cuda emulator_nvrtc)
    target_include_directories(${library} PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/dsl/include)
    target_include_directories(${library} SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
    target_link_libraries(${library} PRIVATE ${CMAKE_DL_LIBS})
    set_target_properties(${library} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${emulator_dir})
    add_dependencies(weft_tests ${library})
  endforeach()
  target_compile_definitions(emulator_nvrtc PRIVATE WEFT_HOST_COMPILER="${CMAKE_CXX_COMPILER}")
  configure_file(cuda_emulator/cuda_language.hpp ${emulator_dir}/cuda_language.hpp COPYONLY)
  configure_file(cuda_emulator/thread.hpp ${emulator_dir}/thread.hpp COPYONLY)

  set(emulator_environment WEFT_TEST_DEVICE=cuda WEFT_CUDA_DRIVER=${emulator_dir}/libemulator_cuda.so
                           WEFT_NVRTC=${emulator_dir}/libemulator_nvrtc.so WEFT_EMULATOR_REAL_NVRTC=${CUDA_nvrtc_LIBRARY})
  weft_test(nvrtc "[nvrtc]" WEFT_PTXAS=${CUDAToolkit_BIN_DIR}/ptxas)
  weft_test(emulator "[device]~[.]~[reference],[cuda]~[.],[emulator]" ${emulator_environment})
  set_tests_properties(emulator PROPERTIES COST 200)
  weft_stress_test(emulator_threads threads 20 ${emulator_environment})
  weft_test(emulator_reference "[reference]" ${emulator_environment})
  weft_warp_test(emulator_warp tests/warp/differential.py ${emulator_environment})
  weft_test(gpu "[device]~[.]~[reference],[cuda]~[.]" WEFT_TEST_DEVICE=cuda WEFT_TEST_DEVICE_OPTIONAL=1)
  weft_test(gpu_reference "[reference]" WEFT_TEST_DEVICE=cuda WEFT_TEST_DEVICE_OPTIONAL=1)
endif()

# With the macro `error_case` defined, compilation must fail with an error that matches `message`.
function(weft_compile_error error_case message)
  add_test(NAME compile_error_${error_case}
           COMMAND ${CMAKE_CXX_COMPILER} -std=c++23 -fsyntax-only -D${error_case} -I${PROJECT_SOURCE_DIR}/dsl/include
                   -I${PROJECT_SOURCE_DIR}/runtime/include ${CMAKE_CURRENT_SOURCE_DIR}/dsl/compile_errors.cpp)
  set_tests_properties(compile_error_${error_case} PROPERTIES PASS_REGULAR_EXPRESSION "error[^\n]*(${message})")
endfunction()
add_library(compile_errors OBJECT dsl/compile_errors.cpp) # It must compile if no error case is defined.
target_link_libraries(compile_errors PRIVATE weft::weft)
weft_compile_error(NATIVE_IF "write WEFT_IF")
weft_compile_error(HOST_GUARD "host bool cannot guard")
weft_compile_error(WRITE_TO_CONST "operator=|overloaded '='|discards qualifiers")
weft_compile_error(MIXED_TYPES "operator\\*|invalid operands")
weft_compile_error(HOST_PARAMETER "a kernel parameter is a traced value")
weft_compile_error(WRONG_ARGUMENT "DeviceArray<int>|no matching function")
