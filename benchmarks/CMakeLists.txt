find_package(benchmark REQUIRED)
add_executable(overhead_benchmark overhead_benchmark.cc)
target_link_libraries(overhead_benchmark PRIVATE scull_internal benchmark::benchmark_main)
add_executable(interface_benchmark interface_benchmark.cc)
target_link_libraries(interface_benchmark PRIVATE scull::scull benchmark::benchmark_main)

foreach(name bandwidth_benchmark gemm_benchmark graph_benchmark peak_benchmark profiler_benchmark sizes_benchmark
    step_benchmark)
  add_executable(${name} ${name}.cc)
  target_link_libraries(${name} PRIVATE scull_internal)
endforeach()
target_link_libraries(gemm_benchmark PRIVATE hwy::hwy)
add_library(hide_avx512 MODULE hide_avx512.cc)
target_link_libraries(hide_avx512 PRIVATE scull_settings)

# oneDNN is the baseline here, and is never linked into the product.
find_library(SCULL_DNNL dnnl)
find_path(SCULL_DNNL_INCLUDE oneapi/dnnl/dnnl_version.h)
if(SCULL_DNNL AND SCULL_DNNL_INCLUDE)
  file(STRINGS ${SCULL_DNNL_INCLUDE}/oneapi/dnnl/dnnl_version.h is_version_2 REGEX "DNNL_VERSION_MAJOR +2")
endif()
if(is_version_2)  # Version 3 has another interface.
  add_executable(convolution_benchmark convolution_benchmark.cc)
  target_link_libraries(convolution_benchmark PRIVATE scull_internal ${SCULL_DNNL})
endif()
