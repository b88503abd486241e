/* The cycle count of a Cortex-M that has SysTick, which counts down in 24 bits. */
#include "bare.h"

#define SYST_CSR REGISTER(0xE000E010)
#define SYST_RVR REGISTER(0xE000E014)
#define SYST_CVR REGISTER(0xE000E018)
#define ENABLE 1u
#define INTERRUPT 2u
#define CPU_CLOCK 4u
#define TOP 0xFFFFFFu

static volatile uint32_t wraps;

void systick_handler(void)
{
    wraps++;
}

uint32_t port_ticks(void)
{
    uint32_t high, low;
    do {
        high = wraps;
        low = SYST_CVR;
    } while (high != wraps);
    return (high << 24) + (-low & TOP);
}

void port_restart_ticks(void)
{
    SYST_CVR = 0;
    SYST_CSR = CPU_CLOCK | INTERRUPT | ENABLE;
}

void port_pause_ticks(void)
{
    SYST_CSR = CPU_CLOCK | ENABLE;
}

/* The processor pushes 8 words, 18 more for an FPU, and perhaps one to align them. */
uint8_t port_interrupt_stack(void)
{
#ifdef __ARM_FP
    return 4 * (8 + 18 + 1);
#else
    return 4 * (8 + 1);
#endif
}

void systick_init(void)
{
    SYST_RVR = TOP;
    port_restart_ticks();
}
