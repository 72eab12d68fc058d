# Also builds on its own, against an installed scull:
#   cmake -S examples/service -B /tmp/service -DCMAKE_PREFIX_PATH=PREFIX && cmake --build /tmp/service
cmake_minimum_required(VERSION 3.22)
project(service LANGUAGES CXX)

if(NOT TARGET scull::scull)
  find_package(scull REQUIRED)
endif()
find_package(Threads REQUIRED)

add_executable(service service.cc)
target_link_libraries(service PRIVATE scull::scull Threads::Threads)
