/* simavr MCU HERTZ IMAGE.hex real|full: an AVR whose first UART is standard input and output, no
 * faster than real time or at full speed. It starts at the image's lowest address, so the image may
 * be a bootloader. SIGUSR1 presses the reset button. */
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include <simavr/avr_uart.h>
#include <simavr/sim_avr.h>
#include <simavr/sim_hex.h>

static int uart, may_send, is_busy;
static volatile sig_atomic_t is_reset;

static void on_reset(int unused)
{
    is_reset = 1;
}

static void on_output(avr_irq_t *irq, uint32_t value, void *unused)
{
    const uint8_t byte = (uint8_t)value;
    if (write(uart, &byte, 1) != 1) {
        exit(0);
    }
    is_busy = 1;
}

static void on_flow(avr_irq_t *irq, uint32_t value, void *is_on)
{
    may_send = is_on != NULL;
}

static int has_input(int milliseconds)
{
    struct pollfd input = {STDIN_FILENO, POLLIN, 0};
    return poll(&input, 1, milliseconds) > 0;
}

/* Lets a millisecond pass per call, on average. Time lost to a long stall is not made up. */
static void keep_time(void)
{
    static double due;
    struct timespec clock;
    clock_gettime(CLOCK_MONOTONIC, &clock);
    const double now = clock.tv_sec * 1e6 + clock.tv_nsec / 1e3;
    due = due < now - 100000 ? now : due + 1000;
    if (due > now) {
        usleep((useconds_t)(due - now));
    }
}

/* Returns the lowest address, or -1. */
static long load(avr_t *avr, const char *path)
{
    ihex_chunk_p chunks;
    const int count = read_ihex_chunks(path, &chunks);
    for (int n = 0; n < count; n++) {
        if (chunks[n].baseaddr + chunks[n].size > avr->flashend + 1) {
            return -1;
        }
        memcpy(avr->flash + chunks[n].baseaddr, chunks[n].data, chunks[n].size);
    }
    return count > 0 ? (long)chunks[0].baseaddr : -1;
}

int main(int count, char **arguments)
{
    signal(SIGUSR1, on_reset);
    uart = dup(STDOUT_FILENO);
    dup2(STDERR_FILENO, STDOUT_FILENO); /* simavr's own messages are not the chip's */
    avr_t *const avr = count == 5 ? avr_make_mcu_by_name(arguments[1]) : NULL;
    const long start = avr && avr_init(avr) == 0 ? load(avr, arguments[3]) : -1;
    if (start < 0) {
        fputs("error: unknown chip, or an image that it cannot hold\n", stderr);
        return 1;
    }
    avr->frequency = (uint32_t)atol(arguments[2]);
    avr->codeend = avr->flashend;
    avr->pc = avr->reset_pc = (avr_flashaddr_t)start;

    uint32_t no_flags = 0; /* no echo to the console, no sleeping when the UART is polled */
    avr_ioctl(avr, AVR_IOCTL_UART_SET_FLAGS('0'), &no_flags);
    avr_irq_t *const irqs = avr_io_getirq(avr, AVR_IOCTL_UART_GETIRQ('0'), 0);
    avr_irq_register_notify(irqs + UART_IRQ_OUTPUT, on_output, NULL);
    avr_irq_register_notify(irqs + UART_IRQ_OUT_XON, on_flow, avr);
    avr_irq_register_notify(irqs + UART_IRQ_OUT_XOFF, on_flow, NULL);

    if (start) { /* No DTR line resets this board, so hold it in reset until it is spoken to. */
        avr_regbit_set(avr, avr->reset_flags.extrf);
        has_input(-1);
    }
    const int is_paced = strcmp(arguments[4], "real") == 0;
    for (unsigned long idle = 0;; idle = is_busy || is_paced ? 0 : idle + 1) {
        is_busy = 0;
        if (is_reset) {
            is_reset = 0;
            avr_reset(avr);
            avr_ioctl(avr, AVR_IOCTL_UART_SET_FLAGS('0'), &no_flags);
        }
        if (is_paced) {
            keep_time();
        }
        for (const avr_cycle_count_t end = avr->cycle + avr->frequency / 1000; avr->cycle < end;) {
            const int state = avr_run(avr);
            if (state == cpu_Done || state == cpu_Crashed) {
                fputs("error: the firmware crashed or halted\n", stderr);
                return 1;
            }
        }
        /* Keep to real time where a bootloader could time out, and when nothing is happening. */
        int patience = (start && avr->pc >= start) || idle > 1000;
        for (uint8_t byte; may_send && has_input(patience); patience = 0) {
            if (read(STDIN_FILENO, &byte, 1) != 1) {
                return 0;
            }
            avr_raise_irq(irqs + UART_IRQ_INPUT, byte);
            is_busy = 1;
        }
    }
}
