find_package(Python 3.9 COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
if(NOT Python_FOUND)
  scull_fail_for_lack_of(python3-dev)
endif()
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED NO_CMAKE_FIND_ROOT_PATH)

scull_glob(sources bindings/*.cc)
scull_unite(sources)
nanobind_add_module(scull_python NB_STATIC STABLE_ABI NB_SUPPRESS_WARNINGS NB_DOMAIN scull NOMINSIZE)
# They are compiled as nanobind would compile the module's own sources.
add_library(scull_python_objects OBJECT ${sources})
get_target_property(nanobind scull_python LINK_LIBRARIES)
target_link_libraries(scull_python_objects PRIVATE scull_settings ${nanobind})
target_compile_definitions(scull_python_objects PRIVATE $<TARGET_PROPERTY:scull_python,COMPILE_DEFINITIONS>)
target_compile_options(scull_python_objects PRIVATE $<TARGET_PROPERTY:scull_python,COMPILE_OPTIONS>)
set_target_properties(scull_python_objects PROPERTIES CXX_VISIBILITY_PRESET hidden)
scull_client(scull_python scull_python_objects)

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
  install(FILES ${SCULL_NOTICES} DESTINATION scull)  # Of the libraries that a portable build links in.
endif()
