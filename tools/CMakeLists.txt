scull_glob(sources *.cc)
scull_unite(sources)
add_library(scull_cli_objects OBJECT ${sources})
target_link_libraries(scull_cli_objects PRIVATE scull_settings gflags)
add_executable(scull_cli)
set_target_properties(scull_cli PROPERTIES OUTPUT_NAME scull)
scull_client(scull_cli scull_cli_objects)

# `scull exec` needs this folder even where the Python package is not built, and finds it from its own path.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/python/scull)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/python/scull/_hook ${PROJECT_BINARY_DIR}/python/scull/_hook SYMBOLIC)
include(GNUInstallDirs)
file(RELATIVE_PATH binary_to_data ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_DATADIR}/scull)
target_compile_definitions(scull_cli_objects PRIVATE SCULL_BINARY_TO_DATA="${binary_to_data}")
