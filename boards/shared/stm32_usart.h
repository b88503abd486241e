/* The USART of an STM32F1 or F4, for the one port.c that defines USART_BASE and includes this. */
#define USART_SR REGISTER(USART_BASE + 0x00)
#define USART_DR REGISTER(USART_BASE + 0x04)
#define USART_BRR REGISTER(USART_BASE + 0x08)
#define USART_CR1 REGISTER(USART_BASE + 0x0C)
#define SR_RXNE (1u << 5)
#define SR_TXE (1u << 7)
#define CR1_RE (1u << 2)
#define CR1_TE (1u << 3)
#define CR1_UE (1u << 13)

static void usart_init(uint32_t bus_hertz)
{
    USART_BRR = (bus_hertz + BAUD / 2) / BAUD;
    USART_CR1 = CR1_UE | CR1_TE | CR1_RE;
}

uint8_t port_read(void)
{
    while (!(USART_SR & SR_RXNE)) {
    }
    return (uint8_t)USART_DR;
}

void port_write(uint8_t byte)
{
    while (!(USART_SR & SR_TXE)) {
    }
    USART_DR = byte;
}
