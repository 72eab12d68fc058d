if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
# The hot loops are vectorised by hand, so -O3 would only slow the build.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

find_program(SCULL_CCACHE ccache)
if(SCULL_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # With relative paths, a wheel or another checkout finds the same objects.
  # Without the sloppiness, ccache passes over all that has a precompiled header.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_SLOPPINESS=pch_defines,time_macros
    ${SCULL_CCACHE})
  set(CMAKE_CUDA_COMPILER_LAUNCHER ${SCULL_CCACHE})
endif()

# For what the tests share, and for all that is sanitized. GCC compiles the latter a third sooner at -Og.
set(SCULL_LIGHT_OPTIMISATION -O1)
if(SCULL_SANITIZE AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  set(SCULL_LIGHT_OPTIMISATION -Og)
endif()
if(SCULL_SANITIZE)
  add_compile_options(-fsanitize=${SCULL_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer
    ${SCULL_LIGHT_OPTIMISATION} -g1)
  add_link_options(-fsanitize=${SCULL_SANITIZE})
endif()

add_library(scull_settings INTERFACE)
target_include_directories(scull_settings INTERFACE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/api/include)
target_include_directories(scull_settings SYSTEM INTERFACE ${PROJECT_BINARY_DIR}/generated)
target_compile_definitions(scull_settings INTERFACE SCULL_VERSION="${PROJECT_VERSION}")
target_compile_options(scull_settings INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wno-missing-field-initializers;$<$<BOOL:${SCULL_WERROR}>:-Werror>>"
  # GCC 12 warns wrongly about std::string and std::variant, and takes a unity build's files for headers.
  "$<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-restrict;-Wno-maybe-uninitialized;-Wno-subobject-linkage>"
  # GCC collects its garbage only past 512 MiB, which few files reach. That takes about a twentieth off the build.
  "$<$<COMPILE_LANG_AND_ID:CXX,GNU>:--param=ggc-min-heapsize=524288>")

# Kernels keep vectors in arrays, which rules out the targets whose vectors have no fixed size.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  # Every core has NEON. Highway 1.0's choice at run time would also ask for AES, which a Raspberry Pi lacks; its
  # way to be told that it cannot ask is the second definition.
  target_compile_definitions(scull_settings INTERFACE HWY_COMPILE_ONLY_STATIC TOOLCHAIN_MISS_SYS_AUXV_H
    "SCULL_KERNEL_TARGETS=HWY_STATIC_TARGET" "HWY_DISABLED_TARGETS=(HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)")
  # Plain arithmetic rounds as on x86, where Paddle's seeded numbers and pixel positions come from. And GCC's first
  # scheduling pass would move the loads of a tile so early that its sums spill.
  target_compile_options(scull_settings INTERFACE $<$<COMPILE_LANGUAGE:CXX>:-ffp-contract=off>
    "$<$<COMPILE_LANG_AND_ID:CXX,GNU>:-fno-schedule-insns;-Wno-psabi>")
else()
  # They are compiled for AVX-512, AVX2 and SSE4, and chosen at run time.
  target_compile_definitions(scull_settings INTERFACE
    "SCULL_KERNEL_TARGETS=(HWY_AVX3|HWY_AVX2|HWY_SSE4|HWY_EMU128|HWY_SCALAR)"
    "HWY_DISABLED_TARGETS=(~SCULL_KERNEL_TARGETS)")
endif()

function(scull_glob variable)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${ARGN})
  set(${variable} ${files} PARENT_SCOPE)
endfunction()

# Replaces the list of sources in `variable` by a unity build's: one generated file for each folder, which includes the
# folder's files. Most of a small file's time goes on headers and templates, which a folder so pays for once. Its files
# must then differ in their private names. CMake's own UNITY_BUILD cannot do this for CUDA before 3.31.
function(scull_unite variable)
  set(united)
  set(units)
  foreach(source ${${variable}})
    cmake_path(ABSOLUTE_PATH source)
    # Highway compiles a file once for each instruction set by including it again, so such a file stays alone.
    file(STRINGS ${source} includes_itself REGEX "^#include <hwy/foreach_target.h>" LIMIT_COUNT 1)
    if(includes_itself)
      list(APPEND united ${source})
      continue()
    endif()
    cmake_path(RELATIVE_PATH source BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    string(REGEX REPLACE "/[^/]*(\\.c.)$" "\\1" unit ${source})
    list(APPEND units ${unit})
    string(APPEND text_of_${unit} "#include \"${source}\"  // NOLINT(bugprone-suspicious-include)\n")
  endforeach()
  list(REMOVE_DUPLICATES units)
  foreach(unit ${units})
    file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/unity/${unit} CONTENT "${text_of_${unit}}")
    list(APPEND united ${PROJECT_BINARY_DIR}/unity/${unit})
  endforeach()
  set(${variable} ${united} PARENT_SCOPE)
endfunction()
