/* An RP2040 at 125 MHz. UART0 sends on GP0 and receives on GP1. */
#include "bare.h"

#define RESETS_RESET REGISTER(0x4000C000)
#define RESETS_DONE REGISTER(0x4000C008)
#define IO_BANK0 (1u << 5)
#define PADS_BANK0 (1u << 8)
#define PLL_SYS (1u << 12)
#define UART0 (1u << 22)

#define XOSC_CTRL REGISTER(0x40024000)
#define XOSC_STATUS REGISTER(0x40024004)
#define XOSC_STARTUP REGISTER(0x4002400C)
#define PLL_CS REGISTER(0x40028000)
#define PLL_PWR REGISTER(0x40028004)
#define PLL_FBDIV REGISTER(0x40028008)
#define PLL_PRIM REGISTER(0x4002800C)
#define STEADY (1u << 31) /* stable in XOSC_STATUS, locked in PLL_CS */
#define PWR_MAIN_AND_VCO_OFF 0x21u
#define PWR_POSTDIV_OFF 0x08u

#define CLK_REF_CTRL REGISTER(0x40008030)
#define CLK_REF_SELECTED REGISTER(0x40008038)
#define CLK_SYS_CTRL REGISTER(0x4000803C)
#define CLK_SYS_SELECTED REGISTER(0x40008044)
#define CLK_PERI_CTRL REGISTER(0x40008048)
#define HERTZ 125000000u

#define GPIO_CTRL(pin) REGISTER(0x40014004 + 8 * (pin))
#define UART_DR REGISTER(0x40034000)
#define UART_FR REGISTER(0x40034018)
#define UART_IBRD REGISTER(0x40034024)
#define UART_FBRD REGISTER(0x40034028)
#define UART_LCR_H REGISTER(0x4003402C)
#define UART_CR REGISTER(0x40034030)
#define FR_RXFE (1u << 4)
#define FR_TXFF (1u << 5)

static void restart(uint32_t blocks)
{
    RESETS_RESET |= blocks;
    RESETS_RESET &= ~blocks;
    while ((RESETS_DONE & blocks) != blocks) {
    }
}

static void clocks_init(void)
{
    XOSC_CTRL = 0xAA0;  /* a crystal of 1 to 15 MHz */
    XOSC_STARTUP = 282; /* 6 ms, in 256 cycles of 12 MHz */
    XOSC_CTRL = 0xFABAA0;
    while (!(XOSC_STATUS & STEADY)) {
    }
    CLK_SYS_CTRL &= ~1u; /* run from the reference clock, and that from the crystal */
    CLK_REF_CTRL = 2;
    while (CLK_SYS_SELECTED != 1u << 0 || CLK_REF_SELECTED != 1u << 2) {
    }
    restart(PLL_SYS);
    PLL_CS = 1;
    PLL_FBDIV = 125; /* 1500 MHz, then divided by 6 and 2 */
    PLL_PWR &= ~PWR_MAIN_AND_VCO_OFF;
    while (!(PLL_CS & STEADY)) {
    }
    PLL_PRIM = 6u << 16 | 2u << 12;
    PLL_PWR &= ~PWR_POSTDIV_OFF;
    CLK_SYS_CTRL = 0; /* choose the PLL as the auxiliary source before switching to it */
    CLK_SYS_CTRL = 1;
    while (CLK_SYS_SELECTED != 1u << 1) {
    }
    CLK_PERI_CTRL = 1u << 11; /* on, from the system clock */
}

void port_init(void)
{
    const uint32_t sixty_fourths = (4 * HERTZ + BAUD / 2) / BAUD;
    clocks_init();
    restart(IO_BANK0 | PADS_BANK0 | UART0);
    UART_IBRD = sixty_fourths / 64;
    UART_FBRD = sixty_fourths % 64;
    UART_LCR_H = 0x70; /* 8 bits, with FIFOs; this write also latches the divisor */
    UART_CR = 0x301;   /* receiver, transmitter, UART */
    GPIO_CTRL(0) = 2;
    GPIO_CTRL(1) = 2;
    systick_init();
}

uint8_t port_read(void)
{
    while (UART_FR & FR_RXFE) {
    }
    return (uint8_t)UART_DR;
}

void port_write(uint8_t byte)
{
    while (UART_FR & FR_TXFF) {
    }
    UART_DR = byte;
}
