/* The nRF51822 of a micro:bit v1, or the nRF52833 of a V2. Its UART goes to the USB interface chip. */
#include "bare.h"

#define CLOCK_HFCLKSTART REGISTER(0x40000000)
#define CLOCK_HFCLKSTARTED REGISTER(0x40000100)

#define GPIO_OUTSET REGISTER(0x50000508)
#define GPIO_PIN_CNF(pin) REGISTER(0x50000700 + (pin) / 32 * 0x300 + (pin) % 32 * 4)
#ifdef ET_BARE_NRF52833
#define TX_PIN 6
#define RX_PIN (32 + 8) /* P1.08 */
#define NVMC_ICACHECNF REGISTER(0x4001E540)
#else
#define TX_PIN 24
#define RX_PIN 25
#endif

#define UART_STARTRX REGISTER(0x40002000)
#define UART_STARTTX REGISTER(0x40002008)
#define UART_RXDRDY REGISTER(0x40002108)
#define UART_TXDRDY REGISTER(0x4000211C)
#define UART_ENABLE REGISTER(0x40002500)
#define UART_PSELTXD REGISTER(0x4000250C)
#define UART_PSELRXD REGISTER(0x40002514)
#define UART_RXD REGISTER(0x40002518)
#define UART_TXD REGISTER(0x4000251C)
#define UART_BAUDRATE REGISTER(0x40002524)

#define TIMER_START REGISTER(0x40008000)
#define TIMER_CAPTURE0 REGISTER(0x40008040)
#define TIMER_BITMODE REGISTER(0x40008508)
#define TIMER_PRESCALER REGISTER(0x40008510)
#define TIMER_CC0 REGISTER(0x40008540)

void port_init(void)
{
    CLOCK_HFCLKSTART = 1; /* the crystal: the RC oscillator is too far off for a UART */
    while (!CLOCK_HFCLKSTARTED) {
    }
    GPIO_OUTSET = 1u << TX_PIN;
    GPIO_PIN_CNF(TX_PIN) = 3; /* output */
    GPIO_PIN_CNF(RX_PIN) = 0; /* input, with its buffer connected */
    UART_PSELTXD = TX_PIN;
    UART_PSELRXD = RX_PIN;
    UART_BAUDRATE = 0x01D7E000; /* 115200 */
    UART_ENABLE = 4;
    UART_STARTTX = 1;
    UART_STARTRX = 1;
#ifdef ET_BARE_NRF52833
    NVMC_ICACHECNF = 1; /* the instruction cache, which hides the flash's wait states */
    systick_init();
#else
    TIMER_BITMODE = 3;   /* 32 bits */
    TIMER_PRESCALER = 0; /* 16 MHz, as the CPU */
    TIMER_START = 1;
#endif
}

uint8_t port_read(void)
{
    while (!UART_RXDRDY) {
    }
    UART_RXDRDY = 0; /* first, since reading RXD may raise it for the next byte */
    return (uint8_t)UART_RXD;
}

void port_write(uint8_t byte)
{
    UART_TXDRDY = 0;
    UART_TXD = byte;
    while (!UART_TXDRDY) {
    }
}

#ifndef ET_BARE_NRF52833 /* the nRF51 has no SysTick */
uint32_t port_ticks(void)
{
    TIMER_CAPTURE0 = 1;
    return TIMER_CC0;
}
#endif
