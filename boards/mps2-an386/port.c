/* UART0 of Arm's CMSDK, clocked at 25 MHz by the FPGA image. */
#include "bare.h"

#define UART_DATA REGISTER(0x40004000)
#define UART_STATE REGISTER(0x40004004)
#define UART_CTRL REGISTER(0x40004008)
#define UART_BAUDDIV REGISTER(0x40004010)
#define TX 1u /* enabled in CTRL, full in STATE */
#define RX 2u

void port_init(void)
{
    UART_BAUDDIV = 25000000u / BAUD;
    UART_CTRL = TX | RX;
    (void)UART_DATA; /* drop whatever came before */
    systick_init();
}

uint8_t port_read(void)
{
    while (!(UART_STATE & RX)) {
    }
    return (uint8_t)UART_DATA;
}

void port_write(uint8_t byte)
{
    while (UART_STATE & TX) {
    }
    UART_DATA = byte;
}
