# Without sanitizers these have the release preset's very flags, so ccache spares compiling them twice more.
if(SCULL_SANITIZE AND NOT SCULL_SANITIZE_OPERATORS)
  set_directory_properties(PROPERTIES COMPILE_OPTIONS "")
  string(APPEND CMAKE_CXX_FLAGS " ${CMAKE_CXX_FLAGS_RELEASE}")
elseif(SCULL_SANITIZE)
  add_compile_options(-O1)  # Vector code is too slow without inlining.
endif()

scull_glob(sources *.cc)
list(FILTER sources EXCLUDE REGEX "^cuda/")
scull_unite(sources)
# Otherwise Clang takes over half an hour on the unrolled tiles. AddressSanitizer still sees their every access.
if(SCULL_SANITIZE MATCHES fuzzer)
  set_source_files_properties(cpu/gemm/gemm_kernel.cc PROPERTIES COMPILE_OPTIONS
    "-fno-sanitize=undefined,fuzzer-no-link;-fno-sanitize-address-use-after-scope;-fsanitize-address-outline-instrumentation")
endif()
# Otherwise each product of complex numbers tests for a NaN, to recover infinities that an FFT has no use for.
set_source_files_properties(${PROJECT_BINARY_DIR}/unity/operators/complex.cc PROPERTIES COMPILE_OPTIONS
  $<$<CXX_COMPILER_ID:GNU>:-fcx-fortran-rules>)
add_library(scull_operators OBJECT ${sources})
target_link_libraries(scull_operators PRIVATE scull_settings hwy::hwy Eigen3::Eigen)
target_compile_definitions(scull_operators PRIVATE EIGEN_MPL2_ONLY EIGEN_DONT_PARALLELIZE)
target_compile_options(scull_operators PRIVATE -fno-semantic-interposition)

# The GPU's kernels as plain C++, for the tests' simulated device.
if(SCULL_BUILD_TESTS)
  set_source_files_properties(${SCULL_CUDA_KERNELS} PROPERTIES LANGUAGE CXX)
  add_library(scull_host_kernels OBJECT ${SCULL_CUDA_KERNELS})
  target_link_libraries(scull_host_kernels PRIVATE scull_settings)
  target_compile_options(scull_host_kernels PRIVATE -O1)
endif()
