/* The vector table and reset code of any Cortex-M. */
#include "bare.h"

#define CPACR REGISTER(0xE000ED88)

void reset(void)
{
#ifdef __ARM_FP
    CPACR |= 0xFu << 20; /* full access to the FPU */
    __asm__ volatile("dsb\n\tisb");
#endif
    start();
}

static void halt(void)
{
    for (;;) {
    }
}

void systick_handler(void) __attribute__((weak, alias("halt")));

__attribute__((section(".vectors"), used)) static const struct {
    uint32_t *stack;
    void (*handlers[15])(void);
} vectors = {stack_top, {reset, halt, halt, halt, halt, halt, [14] = systick_handler}};
