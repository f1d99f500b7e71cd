# With an installed Weft:  cmake -S . -B build -DCMAKE_PREFIX_PATH=<prefix>
# With FetchContent:       cmake -S . -B build -DWEFT_GIT_URL=<url>
cmake_minimum_required(VERSION 4.4)
project(embed LANGUAGES C CXX)

if(WEFT_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(weft GIT_REPOSITORY ${WEFT_GIT_URL} GIT_TAG main)
  FetchContent_MakeAvailable(weft)
else()
  find_package(weft 0.1 REQUIRED)
endif()

enable_testing()
foreach(source tracks.cpp descent.cpp fall.c)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE weft::weft)
  add_test(NAME ${name} COMMAND ${name})
endforeach()
