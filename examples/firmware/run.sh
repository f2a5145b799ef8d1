#!/bin/sh
# Exports a model, builds its self-test for a Cortex-M7 that has only RAM_BYTES of RAM, and runs it in QEMU.
#
#   examples/firmware/run.sh [MODEL RAM_BYTES [OPTIONS OF EXPORT]...]
#
# The input lies in flash. Needs arm-none-eabi-gcc with newlib, and qemu-system-arm. These may be set:
#   AIDGE_RS        the command [aidge-rs]
#   OUTPUT_BYTES    the part of the RAM to keep for the model's outputs and the C library [4096]
#   MACHINE_FLAGS   the processor to compile for [a Cortex-M7 with hard floats]
set -eu

here=$(dirname "$0")
[ $# -gt 0 ] || set -- "$here/../../models/mobilenet_int8.onnx" 49152 --io int8 --layout nhwc
model=$1
ram_bytes=${2:?give the RAM in bytes after the model}
shift 2

build=$(mktemp -d)
trap 'rm -rf "$build"' EXIT

"${AIDGE_RS:-aidge-rs}" export "$model" -o "$build" --weights elf --target arm \
    --memory $((ram_bytes - ${OUTPUT_BYTES:-4096})) --exclude-io "$@"

# shellcheck disable=SC2086 # MACHINE_FLAGS is a list of words.
arm-none-eabi-gcc -std=c11 -O2 -Wall -Wextra -Werror ${MACHINE_FLAGS:--mcpu=cortex-m7 -mfloat-abi=hard} \
    -DTEST_PRINT=board_print "$here/startup.c" "$build"/*.c "$build"/*.o "$build"/test/*.c \
    --specs=nano.specs -nostartfiles -Wl,--defsym=ram_bytes="$ram_bytes" -T "$here/board.ld" \
    -Wl,--fatal-warnings,--print-memory-usage -lm -o "$build/firmware.elf"

# With -icount, the board's clock advances a nanosecond for each instruction.
timeout 600 qemu-system-arm -M mps2-an500 -icount shift=0 -display none -serial none -monitor none \
    -semihosting -kernel "$build/firmware.elf"
