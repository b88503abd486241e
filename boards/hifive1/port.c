/* The FE310-G000 of the first HiFive1, on its 16 MHz crystal. UART0 goes to the USB port. */
#include "bare.h"

#define PRCI_HFROSCCFG REGISTER(0x10008000)
#define PRCI_HFXOSCCFG REGISTER(0x10008004)
#define PRCI_PLLCFG REGISTER(0x10008008)
#define PRCI_PLLOUTDIV REGISTER(0x1000800C)
#define OSC_ENABLE (1u << 30)
#define OSC_READY (1u << 31)
#define PLL_SELECT (1u << 16)
#define PLL_FROM_CRYSTAL (1u << 17)
#define PLL_BYPASS (1u << 18)
#define PLL_UNDIVIDED (1u << 8)

#define GPIO_IOF_EN REGISTER(0x10012038)
#define GPIO_IOF_SEL REGISTER(0x1001203C)
#define UART_PINS (3u << 16)

#define UART_TXDATA REGISTER(0x10013000)
#define UART_RXDATA REGISTER(0x10013004)
#define UART_TXCTRL REGISTER(0x10013008)
#define UART_RXCTRL REGISTER(0x1001300C)
#define UART_DIV REGISTER(0x10013018)
#define NOT_NOW (1u << 31) /* full in TXDATA, empty in RXDATA */

__attribute__((naked, section(".boot"))) void reset(void)
{
    __asm__("la sp, stack_top\n\tj start");
}

void port_init(void)
{
    PRCI_HFROSCCFG |= OSC_ENABLE; /* to run from while the PLL is changed */
    PRCI_HFXOSCCFG |= OSC_ENABLE;
    while (!(PRCI_HFROSCCFG & PRCI_HFXOSCCFG & OSC_READY)) {
    }
    PRCI_PLLCFG &= ~PLL_SELECT;
    PRCI_PLLCFG |= PLL_FROM_CRYSTAL | PLL_BYPASS;
    PRCI_PLLOUTDIV = PLL_UNDIVIDED;
    PRCI_PLLCFG |= PLL_SELECT;
    GPIO_IOF_SEL &= ~UART_PINS;
    GPIO_IOF_EN |= UART_PINS;
    UART_DIV = (16000000u + BAUD / 2) / BAUD - 1;
    UART_TXCTRL = 1;
    UART_RXCTRL = 1;
}

uint8_t port_read(void)
{
    uint32_t data;
    while ((data = UART_RXDATA) & NOT_NOW) {
    }
    return (uint8_t)data;
}

void port_write(uint8_t byte)
{
    while (UART_TXDATA & NOT_NOW) {
    }
    UART_TXDATA = byte;
}

uint32_t port_ticks(void)
{
    uint32_t cycles;
    __asm__ volatile("rdcycle %0" : "=r"(cycles));
    return cycles;
}
