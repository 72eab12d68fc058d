find_package(GTest REQUIRED)

scull_glob(support_sources support/*.cc)
add_library(scull_test_support STATIC ${support_sources})
target_link_libraries(scull_test_support PUBLIC scull_internal GTest::gmock GTest::gtest)
target_compile_definitions(scull_test_support PUBLIC SCULL_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
# Tests build in half the time, and wait on the library anyway.
target_compile_options(scull_test_support PUBLIC ${SCULL_LIGHT_OPTIMISATION})

# The GPU's kernels as plain C++, for the simulated device.
set_source_files_properties(${SCULL_CUDA_KERNELS} PROPERTIES LANGUAGE CXX)
add_library(scull_simulated_gpu STATIC simulated_gpu/simulated_gpu.cc simulated_gpu/reference_libraries.cc
  ${SCULL_CUDA_KERNELS})
set_source_files_properties(simulated_gpu/reference_libraries.cc PROPERTIES COMPILE_OPTIONS -O3)
target_link_libraries(scull_simulated_gpu PUBLIC scull_test_support PRIVATE scull_cuda_common)

# scull's side of tools/differential. It does without GoogleTest, to build and start quickly.
add_library(scull_replay STATIC differential/replay.cc)
target_link_libraries(scull_replay PUBLIC scull_internal)
target_compile_options(scull_replay PRIVATE ${SCULL_LIGHT_OPTIMISATION})
add_executable(differential_runner differential/runner.cc)
target_link_libraries(differential_runner PRIVATE scull_replay)

add_library(scull_fuzz_targets STATIC fuzz/mutate_message.cc fuzz/runnable.cc fuzz/targets.cc)
target_link_libraries(scull_fuzz_targets PUBLIC scull_test_support scull_replay)
# Compiled everywhere, for the linters, but linked only with libFuzzer.
add_library(scull_fuzzer_entry OBJECT fuzz/fuzzer.cc)
target_link_libraries(scull_fuzzer_entry PUBLIC scull_fuzz_targets)
if(SCULL_SANITIZE MATCHES fuzzer)
  add_executable(fuzzer)
  target_link_libraries(fuzzer PRIVATE scull_fuzzer_entry)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
  target_compile_options(scull_fuzz_targets PRIVATE -fno-sanitize=fuzzer-no-link)
endif()

function(scull_test name)
  scull_glob(sources ${ARGN})
  list(FILTER sources EXCLUDE REGEX "/nvidia/")
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE scull_test_support GTest::gtest_main)
  scull_precompile_headers(${name} <gmock/gmock.h> <gtest/gtest.h>)
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1)
  set_tests_properties(${name} PROPERTIES TIMEOUT 900)
endfunction()

scull_test(platform_test platform/*.cc)
scull_test(framework_test framework/*.cc)
scull_test(report_test report/*.cc)
scull_test(operators_test operators/*.cc)
scull_test(differential_test differential/*_test.cc)
scull_test(api_test api/*.cc)
scull_test(tools_test tools/*.cc)
scull_test(fuzz_test fuzz/*_test.cc)

target_link_libraries(platform_test PRIVATE scull_simulated_gpu)
target_link_libraries(report_test PRIVATE simdjson::simdjson)
target_link_libraries(operators_test PRIVATE scull_replay scull_simulated_gpu hwy::hwy)
target_link_libraries(differential_test PRIVATE scull_replay scull_simulated_gpu)
target_link_libraries(fuzz_test PRIVATE scull_fuzz_targets)
target_link_libraries(api_test PRIVATE scull_simulated_gpu)
target_compile_definitions(tools_test PRIVATE SCULL_BINARY="$<TARGET_FILE:scull_cli>")
add_dependencies(tools_test scull_cli)
if(TARGET scull_cuda)
  target_sources(platform_test PRIVATE platform/cuda/nvidia/cupti_records_test.cc)
  target_link_libraries(platform_test PRIVATE scull_cupti_records)
endif()

add_test(NAME example_train_spirals COMMAND train_spirals ${PROJECT_SOURCE_DIR}/examples/spirals)
set_tests_properties(example_train_spirals PROPERTIES PASS_REGULAR_EXPRESSION "draw_batch +500 .*loss is now 0\\.0")
add_test(NAME example_service COMMAND service ${PROJECT_SOURCE_DIR}/examples/spirals ${CMAKE_CURRENT_BINARY_DIR}/service)
set_tests_properties(example_service PROPERTIES PASS_REGULAR_EXPRESSION "request +4000 .*service\\.slow1")

if(SCULL_PYTHON)
  find_package(Python REQUIRED)
  add_test(NAME python_test COMMAND Python::Interpreter -m pytest --quiet ${CMAKE_CURRENT_SOURCE_DIR}/python)
  set_tests_properties(python_test PROPERTIES TIMEOUT 900
    ENVIRONMENT_MODIFICATION "PYTHONPATH=set:${PROJECT_BINARY_DIR}/python;PATH=path_list_prepend:${PROJECT_BINARY_DIR}/bin")
endif()
