# scull's dependencies as static libraries, from Debian's source packages, which tools/portable unpacks in SOURCES.
cmake_minimum_required(VERSION 3.22)
project(scull_dependencies LANGUAGES C CXX)
include(ExternalProject)

# usage: dependency(SOURCE_PACKAGE CMAKE_FLAG...)
function(dependency name)
  file(GLOB folder ${SOURCES}/${name}-*)
  ExternalProject_Add(${name} SOURCE_DIR ${folder} USES_TERMINAL_BUILD ON CMAKE_ARGS ${ARGN} -Wno-dev --log-level=WARNING
    --toolchain=${CMAKE_TOOLCHAIN_FILE} -DCMAKE_INSTALL_PREFIX=${CMAKE_INSTALL_PREFIX} -DBUILD_SHARED_LIBS=OFF
    -DBUILD_TESTING=OFF -DCMAKE_BUILD_TYPE=Release "-DCMAKE_CXX_FLAGS_RELEASE=-O2 -DNDEBUG -w")
endfunction()

dependency(fmtlib -DFMT_TEST=OFF -DFMT_DOC=OFF)
dependency(gflags -DREGISTER_INSTALL_PREFIX=OFF -DBUILD_gflags_nothreads_LIB=OFF "-DGFLAGS_NAMESPACE=gflags")
# Its thread-local buffer would cost each thread 30 kB.
dependency(google-glog -DWITH_TLS=OFF -DWITH_GFLAGS=OFF -DWITH_GTEST=OFF -DWITH_UNWIND=OFF -DWITH_SYMBOLIZE=OFF)
dependency(googletest)
dependency(highway -DHWY_ENABLE_CONTRIB=OFF -DHWY_ENABLE_EXAMPLES=OFF -DHWY_ENABLE_TESTS=OFF)
dependency(protobuf -Dprotobuf_BUILD_TESTS=OFF -Dprotobuf_BUILD_PROTOC_BINARIES=OFF)
dependency(simdjson)

# Of Highway's extras, which take long to build, scull uses one header.
file(GLOB highway ${SOURCES}/highway-*)
install(FILES ${highway}/hwy/contrib/math/math-inl.h DESTINATION include/hwy/contrib/math)

# minizip comes with no CMake file.
file(GLOB minizip ${SOURCES}/minizip-*)
add_library(minizip STATIC ${minizip}/ioapi.c ${minizip}/unzip.c ${minizip}/zip.c)
target_include_directories(minizip PRIVATE ${CMAKE_INSTALL_PREFIX}/include)
target_compile_definitions(minizip PRIVATE NOCRYPT)
file(WRITE ${PROJECT_BINARY_DIR}/minizip.pc "Name: minizip\nDescription: Zip files\nVersion: 1.1\n"
  "Libs: -L${CMAKE_INSTALL_PREFIX}/lib -lminizip -lz\nCflags: -I${CMAKE_INSTALL_PREFIX}/include\n")
install(TARGETS minizip)
install(FILES ${minizip}/ioapi.h ${minizip}/unzip.h ${minizip}/zip.h DESTINATION include/minizip)
install(FILES ${PROJECT_BINARY_DIR}/minizip.pc DESTINATION lib/pkgconfig)

# Systems of glibc 2.28 have no C++20 library, so each binary links what it needs of one, and keeps that to itself. But
# an exception may be thrown in one binary and caught in another, so they all take the thread's record of exceptions
# from the system's library. That part has not changed since GCC 3.
set(runtime ${CMAKE_INSTALL_PREFIX}/runtime)
foreach(kind a so)
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libstdc++.${kind} OUTPUT_VARIABLE library_${kind}
    OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
endforeach()
file(MAKE_DIRECTORY ${runtime})
file(COPY_FILE ${library_a} ${runtime}/libstdc++_own.a)
execute_process(COMMAND ${CMAKE_AR} d ${runtime}/libstdc++_own.a eh_globals.o COMMAND_ERROR_IS_FATAL ANY)
file(WRITE ${runtime}/libstdc++.so "INPUT(${runtime}/libstdc++_own.a ${library_so})")
