/* An emulated Uno with buttons, two knobs and an LED. Each line of standard input is a scene:
 * whether to cut the power first, the button to hold (0 for none), two millivolts and milliseconds.
 * It prints the LED after each. */
#include <simavr/avr_adc.h>
#include <simavr/avr_ioport.h>
#include <simavr/sim_avr.h>
#include <simavr/sim_hex.h>
#include <stdio.h>
#include <string.h>

enum { PORTB = 0x25, LED = 5 };

int main(int argc, char **argv)
{
    avr_t *const avr = avr_make_mcu_by_name("atmega328p");
    uint32_t size, start;
    const uint8_t *const image = argc == 2 ? read_ihex_file(argv[1], &size, &start) : NULL;
    if (!image || avr_init(avr)) {
        return 1;
    }
    memcpy(avr->flash + start, image, size);
    avr->frequency = 16000000;
    avr->avcc = avr->vcc = 5000;
    for (unsigned cut, held, volts[2], time;
         scanf("%u %u %u %u %u", &cut, &held, volts, volts + 1, &time) == 5;) {
        if (cut) {
            avr_reset(avr);
        }
        avr_ioport_external_t pins = {.name = 'D', .mask = 0xFC, .value = 0xFC & ~(1u << held)};
        avr_ioctl(avr, AVR_IOCTL_IOPORT_SET_EXTERNAL('D'), &pins);
        for (unsigned pin = 2; pin < 8; pin++) {
            avr_raise_irq(avr_io_getirq(avr, AVR_IOCTL_IOPORT_GETIRQ('D'), pin), pin == held);
            avr_raise_irq(avr_io_getirq(avr, AVR_IOCTL_IOPORT_GETIRQ('D'), pin), pin != held);
        }
        for (unsigned knob = 0; knob < 2; knob++) {
            avr_raise_irq(avr_io_getirq(avr, AVR_IOCTL_ADC_GETIRQ, knob), volts[knob]);
        }
        for (const avr_cycle_count_t end = avr->cycle + 16000ull * time; avr->cycle < end;) {
            if (avr_run(avr) == cpu_Crashed) {
                return 1;
            }
        }
        printf("LED %d\n", avr->data[PORTB] >> LED & 1);
    }
    return 0;
}
