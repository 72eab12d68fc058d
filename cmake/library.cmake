# One shared library, so that the binary, its plug-ins and a user's program share one recorder.
add_library(scull_core OBJECT)
target_link_libraries(scull_core PRIVATE scull_settings hwy::hwy PkgConfig::minizip simdjson::simdjson)
add_dependencies(scull_core scull_proto)
# Calls within the library stay direct.
target_compile_options(scull_core PRIVATE -fno-semantic-interposition)

function(scull_link_library name)
  add_library(${name} SHARED)
  target_include_directories(${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/api/include>)
  target_compile_features(${name} PUBLIC cxx_std_20)
  target_link_libraries(${name} PRIVATE scull_core scull_proto scull_operators ${CMAKE_DL_LIBS})
  target_link_options(${name} PRIVATE LINKER:-Bsymbolic-functions)
  set_target_properties(${name} PROPERTIES OUTPUT_NAME scull)
  if(NOT SKBUILD)  # A wheel holds no links.
    set_target_properties(${name} PROPERTIES SOVERSION 0)
  endif()
endfunction()

scull_link_library(scull)
add_library(scull::scull ALIAS scull)

# The same objects with every name exported, for the tests and benchmarks. It has the same soname, so the plug-ins that
# are linked into its folder use it too.
if(SCULL_BUILD_TESTS OR SCULL_BUILD_BENCHMARKS)
  scull_link_library(scull_whole)
  set_target_properties(scull_whole PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/whole)
  file(MAKE_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/whole)
  foreach(plugin libscull_cuda.so libscull_mpi.so)
    file(CREATE_LINK ../${plugin} ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/whole/${plugin} SYMBOLIC)
  endforeach()
  add_library(scull_internal INTERFACE)
  target_link_libraries(scull_internal INTERFACE scull_whole scull_settings)
endif()

# usage: scull_client(TARGET OBJECT_LIBRARY...)
# The binary, the Python module and the plug-ins reach into the library. It exports just what their objects ask for.
function(scull_client target)
  foreach(objects ${ARGN})
    add_dependencies(${objects} scull_proto)
    set_property(GLOBAL APPEND PROPERTY SCULL_CLIENT_OBJECTS ${objects})
  endforeach()
  set(library scull)
  if(NOT target STREQUAL scull_cli)
    target_link_options(${target} PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/module.map)
  elseif(TARGET scull_whole AND TARGET scull_cuda)
    # The list of exports waits for nvcc, which the binary need not. Once installed, it uses the library beside it.
    set(library scull_whole)
  endif()
  target_link_libraries(${target} PRIVATE ${library} ${ARGN} scull_settings)
endfunction()

function(scull_export_what_clients_need)
  get_property(clients GLOBAL PROPERTY SCULL_CLIENT_OBJECTS)
  list(TRANSFORM clients REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)
  set(script ${PROJECT_BINARY_DIR}/exports.ld)
  add_custom_command(OUTPUT ${script} VERBATIM DEPENDS ${clients} ${objects} cmake/exports.cmake cmake/exports.ld.in
    COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} "-DOBJECTS=${objects}" -DOUT=${script} -P
      ${PROJECT_SOURCE_DIR}/cmake/exports.cmake)
  target_sources(scull PRIVATE ${script})
  target_link_options(scull PRIVATE ${script})
  set_target_properties(scull PROPERTIES LINK_DEPENDS ${script})
endfunction()
