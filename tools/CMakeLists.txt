scull_glob(sources *.cc)
add_executable(scull_cli ${sources})
set_target_properties(scull_cli PROPERTIES OUTPUT_NAME scull)
target_link_libraries(scull_cli PRIVATE scull_internal gflags)
