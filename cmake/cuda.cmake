# What lies above the seam to NVIDIA's libraries. The tests compile it as plain C++, for the simulated device.
add_library(scull_cuda_common OBJECT platform/cuda/cuda_device.cc platform/cuda/cuda_tracer.cc
  platform/cuda/device_memory.cc platform/cuda/event_timer.cc operators/cuda/cuda_kernels.cc)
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
if(CUDAToolkit_VERSION VERSION_LESS 12.1 OR NOT TARGET CUDA::cublasLt OR NOT SCULL_CUPTI_INCLUDE)
  message(WARNING "The CUDA plug-in needs CUDA 12.1 or later, with cuBLAS and CUPTI's headers; building without it")
  return()
endif()

add_library(scull_cupti_records OBJECT platform/cuda/nvidia/cupti_records.cc)
target_include_directories(scull_cupti_records SYSTEM PUBLIC ${SCULL_CUPTI_INCLUDE} ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(scull_cupti_records PRIVATE scull_settings)

scull_glob(nvidia_sources platform/cuda/nvidia/*.cc platform/cuda/nvidia/*.cu)
list(FILTER nvidia_sources EXCLUDE REGEX cupti_records)
add_library(scull_cuda_objects OBJECT ${SCULL_CUDA_KERNELS} operators/cuda/plugin.cc ${nvidia_sources})
target_link_libraries(scull_cuda_objects PRIVATE
  scull_settings scull_cupti_records CUDA::cudart_static CUDA::cublasLt ${CMAKE_DL_LIBS})
add_library(scull_cuda MODULE)
scull_client(scull_cuda scull_cuda_objects scull_cuda_common scull_cupti_records)

# These two are loaded on first use, so the build needs only their headers.
foreach(library cudnn nccl)
  string(TOUPPER ${library} name)
  find_path(SCULL_${name}_INCLUDE ${library}.h HINTS ${CUDAToolkit_INCLUDE_DIRS} ENV ${name}_ROOT PATH_SUFFIXES include)
  if(SCULL_${name}_INCLUDE)
    target_include_directories(scull_cuda_objects SYSTEM PRIVATE ${SCULL_${name}_INCLUDE})
    target_compile_definitions(scull_cuda_objects PRIVATE SCULL_HAS_${name})
  else()
    message(WARNING "No ${library}.h, so the CUDA plug-in does without ${name}; set ${name}_ROOT to its folder")
  endif()
endforeach()

# The first lets kernels call std::min and such. A kernel that spills registers is several times slower.
target_compile_options(scull_cuda_objects PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr;-Xptxas=--warn-on-spills>"
  "$<$<AND:$<COMPILE_LANGUAGE:CUDA>,$<BOOL:${SCULL_WERROR}>>:-Xptxas=--warning-as-error>")
# nvcc cannot evaluate fmt's checks of format strings. The tests' host build of the same files does.
target_compile_definitions(scull_cuda_objects PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:FMT_CONSTEVAL=;FMT_USE_CONSTEXPR=1>")
set_target_properties(scull_cuda_objects PROPERTIES CUDA_STANDARD 20)
set_target_properties(scull_cuda PROPERTIES BUILD_RPATH ${SCULL_CUPTI_INCLUDE}/../lib64)
# pip puts NVIDIA's libraries beside the package: in one folder from CUDA 13 on, and before that in one each.
foreach(folder cu${CUDAToolkit_VERSION_MAJOR} cublas cuda_cupti cudnn nccl)
  set_property(TARGET scull_cuda APPEND PROPERTY INSTALL_RPATH $ORIGIN/../nvidia/${folder}/lib)
endforeach()
# The plug-in must use its own kernels even in a program that has the tests' host builds of them.
target_link_options(scull_cuda PRIVATE LINKER:-Bsymbolic-functions)
