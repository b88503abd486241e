/* All that the serial firmware asks of a board. */
#ifndef PORT_H
#define PORT_H

#include <stdint.h>

/* Sets up clocks, pins, the timer, and the UART at 115200 baud, 8N1. */
void port_init(void);

/* Both wait for as long as it takes. */
uint8_t port_read(void);
void port_write(uint8_t byte);

/* A count of CPU cycles, which wraps around. */
uint32_t port_ticks(void);

/* Only for a port whose timer needs an interrupt. That may strike only between a restart and the
 * next pause, so that the painted stack is the same in every run. The last function gives the
 * bytes of stack that it takes. */
void port_restart_ticks(void);
void port_pause_ticks(void);
uint8_t port_interrupt_stack(void);

/* The stack grows down from its top, and may not pass its limit. */
uintptr_t port_stack_top(void);
uintptr_t port_stack_limit(void);

#endif
