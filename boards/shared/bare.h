/* For ports that use sections.ld and start.c. */
#ifndef BARE_H
#define BARE_H

#include "port.h"

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define BAUD 115200u

extern uint32_t data_image[], data_start[], data_end[], bss_end[], stack_top[];

/* Fills RAM and calls main. It needs a stack. */
void start(void);

/* systick.c */
void systick_init(void);

#endif
