/* The firmware as a program: standard input and output are its UART, nanoseconds its cycles. */
#define _POSIX_C_SOURCE 200809L
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "port.h"

static uintptr_t top;

uint32_t port_ticks(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint32_t)now.tv_sec * 1000000000u + (uint32_t)now.tv_nsec;
}

void port_init(void)
{
    top = (uintptr_t)__builtin_frame_address(0);
    setvbuf(stdout, NULL, _IOFBF, 0);
}

uint8_t port_read(void)
{
    static uint8_t bytes[256];
    static ssize_t next, count;
    if (next == count) {
        fflush(stdout);
        next = 0;
        if ((count = read(STDIN_FILENO, bytes, sizeof bytes)) <= 0) {
            exit(0);
        }
    }
    return bytes[next++];
}

void port_write(uint8_t byte)
{
    putchar(byte);
}

uintptr_t port_stack_top(void)
{
    return top;
}

uintptr_t port_stack_limit(void)
{
    return 0;
}
