# conda-forge's GCC with the headers and libraries of glibc 2.28. tools/portable installs it, and sets the two variables
# of the environment that this reads.
set(arch $ENV{SCULL_ARCH})
set(root $ENV{SCULL_PORTABLE})
set(triple ${arch}-conda-linux-gnu)

set(CMAKE_C_COMPILER ${root}/toolchain/bin/${triple}-gcc)
set(CMAKE_CXX_COMPILER ${root}/toolchain/bin/${triple}-g++)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_INSTALL_LIBDIR lib CACHE PATH "")
set(SCULL_KEEPS_LINK_PATHS OFF CACHE BOOL "")
set(GFLAGS_NOTHREADS OFF)
set(Eigen3_DIR /usr/share/eigen3/cmake CACHE PATH "")  # It is headers alone.

# None of this machine's own libraries may be found, since they need a later glibc.
set(CMAKE_PREFIX_PATH ${root}/${arch}/libraries)
set(CMAKE_FIND_ROOT_PATH ${root})
foreach(kind LIBRARY INCLUDE PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(ENV{PKG_CONFIG_LIBDIR} ${root}/${arch}/libraries/lib/pkgconfig)

# Protobuf, glog and gflags move to a namespace that no other library in the process has.
set(CMAKE_CXX_FLAGS_INIT "-Dgoogle=scull_google -ffunction-sections -fdata-sections")
file(GLOB compilers_libraries ${root}/toolchain/lib/gcc/${triple}/*)
set(shared_libraries ${compilers_libraries}:${root}/${arch}/libraries/lib)
# The folder `runtime` has the C++ library that CMakeLists.txt here describes.
foreach(kind EXE SHARED MODULE)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT "-L${root}/${arch}/libraries/runtime -pthread \
-Wl,--gc-sections,--exclude-libs,libstdc++_own.a,-rpath-link,${shared_libraries}")
endforeach()

if(NOT arch STREQUAL CMAKE_HOST_SYSTEM_PROCESSOR)
  set(CMAKE_SYSTEM_NAME Linux)
  set(CMAKE_SYSTEM_PROCESSOR ${arch})
  set(CMAKE_CROSSCOMPILING_EMULATOR qemu-${arch} -L ${root}/toolchain/${triple}/sysroot -E LD_LIBRARY_PATH=${shared_libraries})
endif()
