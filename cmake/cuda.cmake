# What lies above the seam to NVIDIA's libraries. The tests compile it as plain C++, for the simulated device.
file(GLOB_RECURSE SCULL_CUDA_KERNELS CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/operators/*.cu)
add_library(scull_cuda_common OBJECT
  platform/cuda/cuda_device.cc platform/cuda/cuda_tracer.cc platform/cuda/event_timer.cc operators/cuda/cuda_kernels.cc)
target_link_libraries(scull_cuda_common PRIVATE scull_settings)

if(NOT SCULL_CUDA)
  return()
endif()
include(CheckLanguage)
check_language(CUDA)
if(NOT CMAKE_CUDA_COMPILER)
  message(STATUS "No nvcc, so no CUDA plug-in")
  return()
endif()

# The last comes with PTX, which later GPUs compile on first use.
set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 86-real 89-real 90 CACHE STRING "The GPU architectures to build for")
enable_language(CUDA)
if(NOT CMAKE_CUDA20_STANDARD_COMPILE_OPTION)  # CMake knows nvcc's flag only from 3.25.2.
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
endif()
find_package(CUDAToolkit)
find_path(SCULL_CUPTI_INCLUDE cupti.h HINTS ${CUDAToolkit_INCLUDE_DIRS} ${CUDAToolkit_BIN_DIR}/../extras/CUPTI/include)
if(CUDAToolkit_VERSION VERSION_LESS 12 OR NOT TARGET CUDA::cublas OR NOT SCULL_CUPTI_INCLUDE)
  message(WARNING "The CUDA plug-in needs CUDA 12 or later, with cuBLAS and CUPTI's headers; building without it")
  return()
endif()

add_library(scull_cupti_records OBJECT platform/cuda/nvidia/cupti_records.cc)
target_include_directories(scull_cupti_records SYSTEM PUBLIC ${SCULL_CUPTI_INCLUDE} ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(scull_cupti_records PRIVATE scull_settings)

add_library(scull_cuda MODULE
  ${SCULL_CUDA_KERNELS} operators/cuda/plugin.cc platform/cuda/nvidia/nvidia_api.cc platform/cuda/nvidia/cupti.cc
  platform/cuda/nvidia/convolution.cc platform/cuda/nvidia/nccl.cc)
target_link_libraries(scull_cuda PRIVATE
  scull_internal scull_cuda_common scull_cupti_records CUDA::cudart_static CUDA::cublas ${CMAKE_DL_LIBS})
target_compile_options(scull_cuda PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr>)  # For std::min and such.
# nvcc cannot evaluate fmt's checks of format strings. The tests' host build of the same files does.
target_compile_definitions(scull_cuda PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:FMT_CONSTEVAL=;FMT_USE_CONSTEXPR=1>")
set_target_properties(scull_cuda PROPERTIES CUDA_STANDARD 20 BUILD_RPATH ${SCULL_CUPTI_INCLUDE}/../lib64)
# The plug-in must use its own kernels even in a program that has the tests' host builds of them.
target_link_options(scull_cuda PRIVATE LINKER:-Bsymbolic-functions)
