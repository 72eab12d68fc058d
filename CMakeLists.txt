cmake_minimum_required(VERSION 3.22)
project(scull VERSION 0.1.0 LANGUAGES CXX)

option(SCULL_BUILD_TESTS "Build the tests" ON)
option(SCULL_BUILD_BENCHMARKS "Build the benchmarks" OFF)
option(SCULL_PYTHON "Build the Python package, which needs nanobind" OFF)
option(SCULL_CUDA "Build the CUDA plug-in, if nvcc is present" ON)
option(SCULL_WERROR "Treat warnings as errors" OFF)
option(SCULL_SANITIZE_OPERATORS "Whether SCULL_SANITIZE covers operators/ too" ON)
set(SCULL_SANITIZE "" CACHE STRING "The value of -fsanitize, if any")

include(cmake/settings.cmake)
include(cmake/dependencies.cmake)

# One shared library, so that the binary, its plug-ins and a user's program share one recorder.
add_library(scull SHARED)
add_library(scull::scull ALIAS scull)
target_include_directories(scull PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/api/include>)
target_compile_features(scull PUBLIC cxx_std_20)
target_link_libraries(scull PRIVATE scull_settings scull_proto scull_operators hwy::hwy PkgConfig::minizip simdjson::simdjson
  ${CMAKE_DL_LIBS})
# Calls within the library stay direct, though its plug-ins can see every symbol.
target_compile_options(scull PRIVATE -fno-semantic-interposition)
target_link_options(scull PRIVATE LINKER:-Bsymbolic-functions)

# What the project's own programs link to reach the library's insides.
add_library(scull_internal INTERFACE)
target_link_libraries(scull_internal INTERFACE scull scull_settings)

add_subdirectory(proto)
add_subdirectory(operators)
include(cmake/page.cmake)
scull_glob(core_sources platform/*.cc framework/*.cc report/*.cc api/*.cc)
list(FILTER core_sources EXCLUDE REGEX "^platform/cuda/")
target_sources(scull PRIVATE ${core_sources})

include(cmake/cuda.cmake)
add_subdirectory(tools)
add_custom_target(product DEPENDS scull_cli $<TARGET_NAME_IF_EXISTS:scull_cuda>)
if(SCULL_PYTHON)
  add_subdirectory(python)
endif()
if(NOT SKBUILD)
  include(cmake/install.cmake)
  add_subdirectory(examples)
endif()
if(SCULL_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(SCULL_BUILD_BENCHMARKS)
  add_subdirectory(benchmarks)
endif()
