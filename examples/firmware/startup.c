/* Starts a Cortex-M, runs main(), and reports to the debugger or emulator through semihosting. */
#include <stdint.h>
#include <string.h>

extern uint32_t stack_start[], stack_end[];
extern char data_start[], data_end[], data_image[], bss_start[], bss_end[];
int main(void);

enum { SYS_WRITE0 = 0x04, SYS_EXIT = 0x18 };
enum { APPLICATION_EXIT = 0x20026, RUN_TIME_ERROR = 0x20023 };

#define UNTOUCHED 0xa5a5a5a5u

/* The board's counter of its 25 MHz clock. */
#define TICKS (*(volatile uint32_t *)0x40028018)
#define TICKS_PER_MILLISECOND 25000

static void semihost(uint32_t operation, uintptr_t argument) {
    register uint32_t r0 __asm__("r0") = operation;
    register uintptr_t r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}

void board_print(const char *text) { semihost(SYS_WRITE0, (uintptr_t)text); }

static void print_number(uint32_t number) {
    if (number >= 10) print_number(number / 10);
    board_print((char[]){(char)('0' + number % 10), 0});
}

_Noreturn static void stop(int has_failed) {
    for (;;) semihost(SYS_EXIT, has_failed ? RUN_TIME_ERROR : APPLICATION_EXIT);
}

static void fault(void) {
    board_print("FAILED: the processor faulted\n");
    stop(1);
}

void reset(void) {
#ifdef __ARM_FP
    volatile uint32_t *const coprocessor_access = (uint32_t *)0xe000ed88;
    *coprocessor_access |= 0xfu << 20;
    __asm__ volatile("dsb; isb");
#endif
    memcpy(data_start, data_image, (size_t)(data_end - data_start));
    memset(bss_start, 0, (size_t)(bss_end - bss_start));

    /* What is left of this paint afterwards shows how deep the stack went. */
    volatile uint32_t *word, *top;
    __asm__ volatile("mov %0, sp" : "=r"(top));
    for (word = stack_start; word < top; word++) *word = UNTOUCHED;
    const uint32_t start = TICKS;
    const int status = main();
    const uint32_t milliseconds = (TICKS - start) / TICKS_PER_MILLISECOND;
    for (word = stack_start; *word == UNTOUCHED; word++) {}

    board_print("stack: ");
    print_number((uint32_t)((uintptr_t)stack_end - (uintptr_t)word));
    board_print(" bytes used\nclock: ");
    print_number(milliseconds);
    board_print(" ms, which with -icount shift=0 are millions of instructions\n");
    stop(status != 0 || word == stack_start);
}

/* The first entries of the vector table. All other faults end as a hard fault. */
__attribute__((section(".vectors"), used)) static const struct {
    uint32_t *stack;
    void (*reset)(void), (*non_maskable)(void), (*hard_fault)(void);
} vectors = {stack_end, reset, fault, fault};
