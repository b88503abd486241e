#include "port.h"

#define UART(offset) (*(volatile uint32_t *)(0x60000000 + (offset)))
enum { DATA = 0, FLAGS = 0x18, LINE = 0x2C, CONTROL = 0x30, NOTHING_RECEIVED = 0x10 };

extern char stack_top[], bss_end[];

void port_init(void)
{
    UART(LINE) = 0x70;     /* 8 bits, with queues */
    UART(CONTROL) = 0x301; /* on, both ways */
}

uint8_t port_read(void)
{
    while (UART(FLAGS) & NOTHING_RECEIVED) {
    }
    return (uint8_t)UART(DATA);
}

void port_write(uint8_t byte)
{
    UART(DATA) = byte;
}

uint32_t port_ticks(void)
{
    return 0;
}

uintptr_t port_stack_top(void)
{
    return (uintptr_t)stack_top;
}

uintptr_t port_stack_limit(void)
{
    return (uintptr_t)bss_end;
}
