weft_layer(weft_kernels USES weft_runtime)
weft_precompile(weft_kernels <weft/weft.hpp>)

find_package(Eigen3 REQUIRED NO_MODULE)
find_path(METIS_INCLUDE_DIR metis.h REQUIRED)
find_library(METIS_LIBRARY metis REQUIRED)
# METIS has no CMake package.
add_library(weft_metis SHARED IMPORTED GLOBAL)
set_target_properties(weft_metis PROPERTIES IMPORTED_LOCATION ${METIS_LIBRARY} INTERFACE_INCLUDE_DIRECTORIES ${METIS_INCLUDE_DIR})
target_link_libraries(weft_kernels PRIVATE Eigen3::Eigen weft_metis TBB::tbb)
# Eigen would size its blocks by the processor's caches, and so round differently from one to the next.
target_compile_definitions(weft_kernels PRIVATE EIGEN_NO_CPUID EIGEN_MPL2_ONLY)
