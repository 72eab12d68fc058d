add_executable(train_spirals train_spirals.cc)
target_link_libraries(train_spirals PRIVATE scull::scull)
add_subdirectory(service)

enable_language(C)
add_executable(classify c/classify.c)
set_target_properties(classify PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_compile_options(classify PRIVATE -Wall -Wextra -pedantic-errors)
target_link_libraries(classify PRIVATE scull::scull)
