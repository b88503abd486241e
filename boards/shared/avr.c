/* USART0 and Timer1 of an ATmega. avr-libc brings the start-up code, and the fuses set the clock. */
#include <avr/interrupt.h>
#include <avr/io.h>

#include "port.h"

extern char __heap_start;
static volatile uint16_t wraps;

ISR(TIMER1_OVF_vect)
{
    wraps++;
}

void port_init(void)
{
    MCUSR = 0; /* a bootloader may have left through the watchdog, which then stays on */
    WDTCSR = _BV(WDCE) | _BV(WDE);
    WDTCSR = 0;
    UCSR0A = _BV(U2X0); /* at 16 MHz, double speed is 2.1% off and single speed 3.5% */
    UBRR0 = (F_CPU / 4 / 115200 - 1) / 2;
    UCSR0C = _BV(UCSZ01) | _BV(UCSZ00);
    UCSR0B = _BV(RXEN0) | _BV(TXEN0);
    TCCR1A = 0;
    TCCR1B = _BV(CS10);
    TIMSK1 = _BV(TOIE1);
    sei();
}

uint8_t port_read(void)
{
    loop_until_bit_is_set(UCSR0A, RXC0);
    return UDR0;
}

void port_write(uint8_t byte)
{
    loop_until_bit_is_set(UCSR0A, UDRE0);
    UDR0 = byte;
}

uint32_t port_ticks(void)
{
    cli();
    const uint16_t low = TCNT1;
    const uint16_t high = wraps + (bit_is_set(TIFR1, TOV1) && low < 0x8000); /* one not counted */
    sei();
    return (uint32_t)high << 16 | low;
}

void port_restart_ticks(void)
{
    TCNT1 = 0;
    TIFR1 = _BV(TOV1); /* writing a one clears it */
    TIMSK1 = _BV(TOIE1);
}

void port_pause_ticks(void)
{
    TIMSK1 = 0;
}

uint8_t port_interrupt_stack(void)
{
    return 8; /* a return address of up to three bytes, SREG, and four registers */
}

uintptr_t port_stack_top(void)
{
    return RAMEND + 1;
}

uintptr_t port_stack_limit(void)
{
    return (uintptr_t)&__heap_start;
}
