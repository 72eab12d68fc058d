find_package(Python 3.9 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

scull_glob(sources bindings/*.cc)
scull_unite(sources)
nanobind_add_module(scull_python NB_STATIC NB_SUPPRESS_WARNINGS NB_DOMAIN scull NOMINSIZE ${sources})
target_link_libraries(scull_python PRIVATE scull_internal)

# In the build tree the package is links to the sources, beside the module, and is used through PYTHONPATH.
set(package ${PROJECT_BINARY_DIR}/python/scull)
set_target_properties(scull_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/scull scull/*.py scull/*/__init__.py)
list(TRANSFORM entries REPLACE /__init__.py "")
foreach(entry ${entries})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/scull/${entry} ${package}/${entry} SYMBOLIC)
endforeach()

if(SKBUILD)
  set_target_properties(scull_python scull_cli PROPERTIES INSTALL_RPATH $ORIGIN)
  install(TARGETS scull scull_python scull_cli ${SCULL_PLUGINS} DESTINATION scull)
  install(FILES _scull_command.py DESTINATION .)
endif()
