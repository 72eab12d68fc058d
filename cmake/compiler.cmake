# Stops with the command that installs what is missing, since `pip install` may be all that the user has run.
function(scull_fail_for_lack_of)
  list(JOIN ARGN " " packages)
  message(FATAL_ERROR "To build scull, install these or your system's equivalents, and try again:\n"
    "  sudo apt-get install ${packages}\n")
endfunction()

set(SCULL_LIBRARY_PACKAGES pkg-config protobuf-compiler libprotobuf-dev libgflags-dev libgoogle-glog-dev libhwy-dev
  libeigen3-dev libfmt-dev zlib1g-dev libminizip-dev libsimdjson-dev)

find_program(SCULL_ANY_COMPILER NAMES c++ g++ clang++)
if(NOT SCULL_ANY_COMPILER AND NOT CMAKE_CXX_COMPILER AND NOT DEFINED ENV{CXX} AND NOT CMAKE_TOOLCHAIN_FILE)
  scull_fail_for_lack_of(g++ ${SCULL_LIBRARY_PACKAGES})
endif()
enable_language(CXX)
