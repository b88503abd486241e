/* A Pico or Pico 2 under pico-sdk, whose USB serial port stands in for the UART. */
#include "port.h"

#include "hardware/structs/systick.h"
#include "pico/stdio/driver.h"
#include "pico/stdio_usb.h"

#define SYSTICK_ON_CPU_CLOCK 7u /* with its interrupt */
#define SYSTICK_TOP 0xFFFFFFu

extern char __StackTop[], __StackLimit[];

static volatile uint32_t wraps;
static char unsent[64]; /* one USB packet */
static int unsent_count;

void isr_systick(void)
{
    wraps++;
}

void port_init(void)
{
    stdio_usb_init();
    systick_hw->rvr = SYSTICK_TOP;
    systick_hw->cvr = 0;
    systick_hw->csr = SYSTICK_ON_CPU_CLOCK;
}

static void send(void)
{
    if (unsent_count) {
        stdio_usb.out_chars(unsent, unsent_count);
        unsent_count = 0;
    }
}

uint8_t port_read(void)
{
    static char received[64];
    static int next, count;
    send();
    while (next >= count) {
        next = 0;
        count = stdio_usb.in_chars(received, sizeof received);
    }
    return (uint8_t)received[next++];
}

void port_write(uint8_t byte)
{
    unsent[unsent_count++] = (char)byte;
    if (unsent_count == sizeof unsent) {
        send();
    }
}

uint32_t port_ticks(void)
{
    uint32_t high, low;
    do {
        high = wraps;
        low = systick_hw->cvr;
    } while (high != wraps);
    return (high << 24) + (-low & SYSTICK_TOP);
}

uintptr_t port_stack_top(void)
{
    return (uintptr_t)__StackTop;
}

uintptr_t port_stack_limit(void)
{
    return (uintptr_t)__StackLimit;
}
