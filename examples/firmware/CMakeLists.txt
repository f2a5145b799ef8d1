# A firmware project that takes in an exported model. Its program is the model's self-test.
#
#   cmake -S examples/firmware -B build --toolchain arm-none-eabi.cmake -DMODEL_DIR=/path/to/the/export
cmake_minimum_required(VERSION 3.13)
project(firmware C)
set(RAM_BYTES 49152 CACHE STRING "The RAM that the linker script grants, beside the stack")

# As a PATH, it may be given relative to where cmake is called.
set(MODEL_DIR "" CACHE PATH "The folder that aidge-rs export wrote")
add_subdirectory(${MODEL_DIR} model)

add_executable(firmware startup.c ${MODEL_DIR}/test/model_test.c)
target_link_libraries(firmware PRIVATE aidge::model)
target_compile_definitions(firmware PRIVATE TEST_PRINT=board_print)
target_link_options(firmware PRIVATE
    --specs=nano.specs -nostartfiles -Wl,--defsym=ram_bytes=${RAM_BYTES} -T${CMAKE_CURRENT_SOURCE_DIR}/board.ld)
