/* An emulated Uno with a microphone on A0. Standard input is int16 sound at the rate that the second
 * argument gives. It writes what the sketch prints. */
#include <simavr/avr_adc.h>
#include <simavr/avr_uart.h>
#include <simavr/sim_avr.h>
#include <simavr/sim_hex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void print(avr_irq_t *irq, uint32_t byte, void *unused)
{
    (void)irq, (void)unused;
    putchar((int)byte);
}

int main(int argc, char **argv)
{
    avr_t *const avr = avr_make_mcu_by_name("atmega328p");
    uint32_t size, start, quiet = 0;
    const uint8_t *const image = argc == 3 ? read_ihex_file(argv[1], &size, &start) : NULL;
    if (!image || avr_init(avr)) {
        return 1;
    }
    memcpy(avr->flash + start, image, size);
    avr->frequency = 16000000;
    avr->avcc = avr->vcc = 5000;
    avr_ioctl(avr, AVR_IOCTL_UART_SET_FLAGS('0'), &quiet);
    avr_irq_register_notify(avr_io_getirq(avr, AVR_IOCTL_UART_GETIRQ('0'), UART_IRQ_OUTPUT), print, NULL);
    avr_cycle_count_t end = 0;
    for (int16_t sample; fread(&sample, sizeof sample, 1, stdin) == 1;) {
        avr_raise_irq(avr_io_getirq(avr, AVR_IOCTL_ADC_GETIRQ, 0), 2500 + sample * 2500 / 32768);
        for (end += avr->frequency / atoi(argv[2]); avr->cycle < end;) {
            if (avr_run(avr) == cpu_Crashed) {
                return 1;
            }
        }
    }
    return 0;
}
