set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
foreach(name framework nodetree pprof profiler timeline)
  add_custom_command(
    OUTPUT ${generated}/proto/${name}.pb.cc ${generated}/proto/${name}.pb.h
    COMMAND ${SCULL_PROTOC} --proto_path=${PROJECT_SOURCE_DIR} --cpp_out=${generated} proto/${name}.proto
    DEPENDS ${name}.proto
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  list(APPEND sources ${generated}/proto/${name}.pb.cc)
endforeach()

add_library(scull_proto OBJECT ${sources})
target_include_directories(scull_proto SYSTEM PRIVATE ${generated})
target_link_libraries(scull_proto PRIVATE protobuf::libprotobuf)
