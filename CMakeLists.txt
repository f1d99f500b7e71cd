cmake_minimum_required(VERSION 4.4)
project(weft VERSION 0.1.0 DESCRIPTION "Kernels compiled at run time, for all CPU cores or a GPU" LANGUAGES C CXX)

# Clang builds with the sanitizers, and uses GCC's standard library.
include(CheckCXXSourceCompiles)
check_cxx_source_compiles("#include <version>
static_assert(_GLIBCXX_RELEASE >= 16);
int main() {}" WEFT_HAS_LIBSTDCXX_16)
if(NOT WEFT_HAS_LIBSTDCXX_16 OR (CMAKE_CXX_COMPILER_ID STREQUAL Clang AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 22))
  message(FATAL_ERROR "Weft needs GCC 16 or newer (or Clang 22 with GCC 16's libstdc++), but ${CMAKE_CXX_COMPILER} is "
                      "${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}. README.md says how to install GCC 16. "
                      "Then set CC and CXX, and configure with --fresh.")
endif()

option(WEFT_CUDA "Build the CUDA back end if a CUDA toolkit is installed" ON)
option(WEFT_TESTS "Build the tests and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(WEFT_WERROR "Treat warnings as errors" ${PROJECT_IS_TOP_LEVEL})
option(WEFT_INSTALL "Generate install rules" ${PROJECT_IS_TOP_LEVEL})
set(WEFT_SANITIZE "" CACHE STRING "Clang's sanitizers to build with, as -fsanitize takes them")
option(WEFT_UNITY "Compile each directory of the library as one file: faster for a clean build, slower after an edit" $ENV{WEFT_UNITY})

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
  endif()
  set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  find_program(CMAKE_CXX_COMPILER_LAUNCHER ccache)
  if(NOT CMAKE_CXX_COMPILER_LAUNCHER)
    unset(CMAKE_CXX_COMPILER_LAUNCHER CACHE)
  endif()
  include(CheckLinkerFlag)
  check_linker_flag(CXX -fuse-ld=mold WEFT_HAS_MOLD)
  if(WEFT_HAS_MOLD)
    add_link_options(-fuse-ld=mold)
  endif()
endif()

set(CMAKE_C_STANDARD 23)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# Host arithmetic computes kernels' constants, so floating-point contraction is off. Fault messages give the
# paths of library kernels relative to the project's root.
add_compile_options(-Wall -Wextra -Wpedantic -Wno-missing-field-initializers -ffp-contract=off
                    -fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=)
# Clang reports __COUNTER__, which Catch2 uses, as an extension under -Wpedantic.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,Clang>:-Wno-c2y-extensions>)
if(WEFT_WERROR)
  add_compile_options(-Werror)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  add_compile_options(-Wno-deprecated-declarations) # libstdc++'s stable_sort calls a deprecated function.
endif()

if(WEFT_SANITIZE)
  add_compile_options(-fsanitize=${WEFT_SANITIZE} -fno-sanitize-recover=all -gline-tables-only -D_GLIBCXX_ASSERTIONS
                      "SHELL:-Xclang -fno-pch-timestamp")
  add_link_options(-fsanitize=${WEFT_SANITIZE})
  set(WEFT_UNITY ON)
endif()

find_package(LLVM 22.1 REQUIRED CONFIG HINTS /usr/lib/llvm-22)
find_package(TBB REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(CLI11 REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)
if(WEFT_CUDA)
  find_package(CUDAToolkit 12.3 QUIET)
endif()
if(WEFT_CUDA AND CUDAToolkit_FOUND)
  set(WEFT_WITH_CUDA ON)
  message(STATUS "Weft: CPU and CUDA ${CUDAToolkit_VERSION}")
else()
  set(WEFT_WITH_CUDA OFF)
  message(NOTICE "Weft: no CUDA toolkit (12.3 or newer) is in use, so this build is CPU-only")
endif()

# Builds with sanitizers are not optimized, so parsing headers dominates their compile time.
function(weft_precompile target)
  if(WEFT_SANITIZE)
    target_precompile_headers(${target} PRIVATE <algorithm> <chrono> <filesystem> <mutex> <variant> <format>
                                                <weft/dsl/builtins.hpp> <weft/dsl/builder.hpp> ${ARGN})
  endif()
endfunction()

# Compiles each directory as one file, which parses headers and instantiates templates once. Private names must differ.
function(weft_enable_unity_build target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  # GCC treats an included source file as a header.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH directory)
    cmake_path(GET directory FILENAME group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# Each layer is an object library, which sees the public headers of those that it uses.
function(weft_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "USES;EXCLUDE")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  foreach(pattern IN LISTS layer_EXCLUDE)
    list(FILTER sources EXCLUDE REGEX "${pattern}")
  endforeach()
  add_library(${name} OBJECT ${sources})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/include)
    target_include_directories(${name} PUBLIC include)
    file(GLOB_RECURSE headers CONFIGURE_DEPENDS include/*)
    target_sources(weft PUBLIC FILE_SET HEADERS BASE_DIRS include FILES ${headers})
  endif()
  target_link_libraries(${name} PUBLIC ${layer_USES})
  # Only what a public header declares is exported.
  set_target_properties(${name} PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  target_compile_options(${name} PRIVATE -fno-semantic-interposition)
  target_link_libraries(weft PRIVATE ${name})
  target_link_libraries(weft_internal INTERFACE ${name} $<TARGET_OBJECTS:${name}>)
  weft_precompile(${name})
  if(WEFT_UNITY)
    weft_enable_unity_build(${name})
  endif()
endfunction()

add_library(weft SHARED)
add_library(weft::weft ALIAS weft)
target_compile_features(weft PUBLIC cxx_std_23)
set(exports ${PROJECT_SOURCE_DIR}/tools/package/exports.map)
set_target_properties(weft PROPERTIES VERSION ${PROJECT_VERSION} LINK_DEPENDS ${exports}
                                      SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
# Host programs may load another LLVM, so ours is static and hidden. The library is never unloaded, since the thread
# pool may outlive a plug-in that used it.
target_link_options(weft PRIVATE LINKER:--version-script=${exports} LINKER:--gc-sections LINKER:--as-needed LINKER:-z,nodelete)
if(NOT WEFT_SANITIZE)
  target_link_options(weft PRIVATE LINKER:-z,defs)
endif()

# All layers, linked statically, for tests that use internal headers.
add_library(weft_internal INTERFACE)
target_include_directories(weft_internal INTERFACE ${PROJECT_SOURCE_DIR})

add_subdirectory(dsl)
add_subdirectory(codegen)
add_subdirectory(runtime)
add_subdirectory(kernels)
include(tools/package/bundle.cmake)
add_subdirectory(tools)
if(WEFT_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
