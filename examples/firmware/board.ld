/* Arm's MPS2 board with the AN500 image, a Cortex-M7, cut down to ram_bytes of RAM and a small stack.
 * The linker gets ram_bytes from --defsym. There is no heap. */
MEMORY {
    CODE  (rx) : ORIGIN = 0x00000000, LENGTH = 256K
    /* The board's 16 MiB of external memory stand in for flash. */
    FLASH (r)  : ORIGIN = 0x60000000, LENGTH = 16M
    /* The stack comes first, so that an overflow leaves the RAM rather than run into the arena. */
    STACK (rw) : ORIGIN = 0x20000000, LENGTH = 2K
    RAM   (rw) : ORIGIN = 0x20000000 + 2K, LENGTH = ram_bytes
}

ENTRY(reset)

SECTIONS {
    .text : { KEEP(*(.vectors)) *(.text*) } > CODE
    .ARM.exidx : { *(.ARM.exidx*) } > CODE
    .rodata : { *(.rodata*) } > FLASH
    .stack (NOLOAD) : { stack_start = .; . += LENGTH(STACK); stack_end = .; } > STACK
    .bss (NOLOAD) : { bss_start = .; *(.bss*) *(COMMON) bss_end = .; } > RAM
    .data : { data_start = .; *(.data*) data_end = .; } > RAM AT > CODE
    data_image = LOADADDR(.data);
}
