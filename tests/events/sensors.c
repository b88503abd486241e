/* An emulated Uno whose analogue inputs give, conversion by conversion, the uint16 readings on
 * standard input. 65535 among them cuts the power. It writes what the sketch prints, and then the
 * fewest and the most cycles from one sample to the next, and the RAM that the stack never reached.
 * The arguments are the firmware and the channels. */
#include <simavr/avr_adc.h>
#include <simavr/avr_uart.h>
#include <simavr/sim_avr.h>
#include <simavr/sim_hex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PAINT = 0xC5, POWER_CUT = 65535, FIRST_RAM = 0x100 };

static avr_t *avr;
static long channels, conversions, is_cut, is_done;
static avr_cycle_count_t last, fewest = ~0ull, most;

static void print(avr_irq_t *irq, uint32_t byte, void *unused)
{
    (void)irq, (void)unused;
    putchar((int)byte);
}

static void convert(avr_irq_t *irq, uint32_t mux, void *unused)
{
    uint16_t reading = 0;
    (void)irq, (void)mux, (void)unused;
    is_done = fread(&reading, sizeof reading, 1, stdin) != 1;
    is_cut = reading == POWER_CUT;
    avr_raise_irq(avr_io_getirq(avr, AVR_IOCTL_ADC_GETIRQ, conversions % channels), (reading * 5000u + 2500) / 1023);
    if (conversions++ % channels == 0) {
        const avr_cycle_count_t step = avr->cycle - last;
        fewest = conversions > 1 && step < fewest ? step : fewest;
        most = conversions > 1 && step > most ? step : most;
        last = avr->cycle;
    }
}

int main(int argc, char **argv)
{
    uint32_t size, start, quiet = 0, untouched = 0;
    const uint8_t *const image = argc == 3 ? read_ihex_file(argv[1], &size, &start) : NULL;
    if (!image || avr_init(avr = avr_make_mcu_by_name("atmega328p"))) {
        return 1;
    }
    memcpy(avr->flash + start, image, size);
    memset(avr->data + FIRST_RAM, PAINT, avr->ramend + 1u - FIRST_RAM);
    channels = atol(argv[2]);
    avr->frequency = 16000000;
    avr->avcc = avr->vcc = 5000;
    avr_ioctl(avr, AVR_IOCTL_UART_SET_FLAGS('0'), &quiet);
    avr_irq_register_notify(avr_io_getirq(avr, AVR_IOCTL_UART_GETIRQ('0'), UART_IRQ_OUTPUT), print, NULL);
    avr_irq_register_notify(avr_io_getirq(avr, AVR_IOCTL_ADC_GETIRQ, ADC_IRQ_OUT_TRIGGER), convert, NULL);
    while (!is_done) {
        if (avr_run(avr) == cpu_Crashed || avr->cycle - last > 10ull * avr->frequency) {
            return 1;
        }
        if (is_cut) {
            is_cut = conversions = 0;
            avr_reset(avr);
            last = avr->cycle;
        }
    }
    for (uint32_t at = FIRST_RAM, run = 0; at <= avr->ramend; at++) {
        run = avr->data[at] == PAINT ? run + 1 : 0;
        untouched = run > untouched ? run : untouched;
    }
    printf("\n%llu %llu %u\n", (unsigned long long)fewest, (unsigned long long)most, untouched);
    return 0;
}
