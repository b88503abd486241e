/* simavr MCU HERTZ real|full BOOTLOADER.hex IMAGE.hex STACK_LIMIT: an AVR whose first UART is
 * standard input and output, no faster than real time or at full speed. Either file may be "".
 * As on an Arduino, opening the port resets the chip into its bootloader. So does SIGUSR1. */
#define _GNU_SOURCE
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/inotify.h>
#endif

#include <simavr/avr_uart.h>
#include <simavr/sim_avr.h>
#include <simavr/sim_hex.h>

#define BOOT_SECTION_STEP 512

typedef struct {
    uint32_t start, end;
} span;

static int uart, may_send, is_busy;
static volatile sig_atomic_t is_reset = 1;

static void fail(const char *cause)
{
    fprintf(stderr, "error: %s\n", cause);
    exit(1);
}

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

/* The first program to open a serial port raises DTR, which an Arduino wires to its reset pin. */
static void watch_port(void)
{
#ifdef __linux__
    static int events, users;
    if (!events) {
        events = inotify_init1(IN_NONBLOCK);
        inotify_add_watch(events, ptsname(STDIN_FILENO), IN_OPEN | IN_CLOSE);
    }
    for (struct inotify_event event; read(events, &event, sizeof event) > 0;) {
        if (event.mask & IN_OPEN) {
            is_reset |= users++ == 0;
        } else if (users) {
            users--;
        }
    }
#endif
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

/* Debian's build of Optiboot is 20 bytes too long for its section, and has its version number in
 * the way. All its jumps are relative, so it runs from the next larger section. */
static span load(avr_t *avr, const char *path, int is_bootloader)
{
    ihex_chunk_p chunks;
    const int count = read_ihex_chunks(path, &chunks);
    span all = {UINT32_MAX, 0};
    for (int n = 0; n < count; n++) {
        const uint32_t start = chunks[n].baseaddr, end = start + chunks[n].size;
        all = (span){start < all.start ? start : all.start, end > all.end ? end : all.end};
    }
    const int is_moved = is_bootloader && all.end > avr->flashend + 1;
    const uint32_t down = is_moved ? BOOT_SECTION_STEP : 0;
    if (count <= 0 || all.start < down || all.end - down > avr->flashend + 1) {
        fail("an image that the chip cannot hold");
    }
    for (int n = count; n--;) {
        memcpy(avr->flash + chunks[n].baseaddr - down, chunks[n].data, chunks[n].size);
    }
    return (span){all.start - down, all.end - down};
}

/* Returns where the chip starts. An image may be a bootloader itself, or take its place. */
static uint32_t load_both(avr_t *avr, const char *bootloader, const char *image)
{
    const span boot = *bootloader ? load(avr, bootloader, 1) : (span){0, 0};
    const span own = *image ? load(avr, image, 0) : (span){0, 0};
    return own.end > boot.start ? own.start : boot.start;
}

static void reset(avr_t *avr)
{
    avr_regbit_clear(avr, avr->reset_flags.wdrf);
    avr_reset(avr);
    avr_regbit_set(avr, avr->reset_flags.extrf);
    is_reset = may_send = 0;
}

/* STACK_LIMIT is where the variables end. A prologue writes SP in two halves, so one low reading
 * proves nothing. */
static void run_millisecond(avr_t *avr, uint32_t stack_limit)
{
    static int too_low;
    for (const avr_cycle_count_t end = avr->cycle + avr->frequency / 1000; avr->cycle < end;) {
        const int state = avr_run(avr);
        if (state == cpu_Done || state == cpu_Crashed) {
            fail("the firmware crashed or halted");
        }
        too_low = (avr->data[R_SPH] << 8 | avr->data[R_SPL]) + 1u < stack_limit ? too_low + 1 : 0;
        if (too_low > 3) {
            fail("the stack overflowed");
        }
    }
}

int main(int count, char **arguments)
{
    signal(SIGUSR1, on_reset);
    watch_port();
    fputs("started\n", stderr);
    uart = dup(STDOUT_FILENO);
    dup2(STDERR_FILENO, STDOUT_FILENO); /* simavr's own messages are not the chip's */
    avr_t *const avr = count == 7 ? avr_make_mcu_by_name(arguments[1]) : NULL;
    if (!avr || avr_init(avr) != 0) {
        fail("an unknown chip");
    }
    const uint32_t start = load_both(avr, arguments[4], arguments[5]);
    const uint32_t stack_limit = (uint32_t)atol(arguments[6]);
    avr->frequency = (uint32_t)atol(arguments[2]);
    avr->codeend = avr->flashend;
    avr->reset_pc = start;

    avr_irq_t *const irqs = avr_io_getirq(avr, AVR_IOCTL_UART_GETIRQ('0'), 0);
    avr_irq_register_notify(irqs + UART_IRQ_OUTPUT, on_output, NULL);
    avr_irq_register_notify(irqs + UART_IRQ_OUT_XON, on_flow, avr);
    avr_irq_register_notify(irqs + UART_IRQ_OUT_XOFF, on_flow, NULL);

    const int is_paced = strcmp(arguments[3], "real") == 0;
    for (unsigned long idle = 0;; idle = is_busy || is_paced ? 0 : idle + 1) {
        uint32_t no_flags = 0; /* no echo to the console, no sleeping when the UART is polled */
        is_busy = 0;
        if (is_reset) {
            reset(avr);
        }
        avr_ioctl(avr, AVR_IOCTL_UART_SET_FLAGS('0'), &no_flags);
        if (is_paced) {
            keep_time();
        }
        run_millisecond(avr, stack_limit);
        /* Keep to real time where a bootloader could time out, and when nothing is happening. */
        const int is_booting = start && avr->pc >= start;
        int has_more = has_input(is_booting || idle > 1000);
        watch_port(); /* now, so that no byte for the restarted chip goes to the old one */
        for (uint8_t byte; has_more && may_send && !is_reset; has_more = has_input(0)) {
            if (read(STDIN_FILENO, &byte, 1) != 1) {
                return 0;
            }
            avr_raise_irq(irqs + UART_IRQ_INPUT, byte);
            is_busy = 1;
        }
    }
}
