find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_package(Eigen3 3.4 REQUIRED NO_MODULE)
find_package(fmt REQUIRED)
find_package(gflags REQUIRED)
find_package(hwy 1.0 REQUIRED)
find_package(simdjson REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(minizip REQUIRED IMPORTED_TARGET minizip)

# Newer releases need their own package files, which older ones, and Debian's, lack.
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf REQUIRED)
endif()
find_package(glog CONFIG QUIET)
if(NOT glog_FOUND)
  pkg_check_modules(glog REQUIRED IMPORTED_TARGET libglog)
  add_library(glog::glog ALIAS PkgConfig::glog)
endif()

# From 12.2, fmt/core.h leaves out fmt::format, and the way that fmt 9 passes a format string on is deprecated.
if(fmt_VERSION VERSION_GREATER_EQUAL 12)
  target_compile_definitions(scull_settings INTERFACE FMT_DEPRECATED_HEAVY_CORE)
  target_compile_options(scull_settings INTERFACE $<$<COMPILE_LANGUAGE:CXX>:-Wno-deprecated-declarations>)
endif()

target_link_libraries(scull_settings INTERFACE fmt::fmt glog::glog protobuf::libprotobuf ZLIB::ZLIB Threads::Threads)
