/* An STM32F100 on its 8 MHz internal oscillator. USART1 sends on PA9 and receives on PA10. */
#include "bare.h"

#define USART_BASE 0x40013800
#include "stm32_usart.h"

#define RCC_APB2ENR REGISTER(0x40021018)
#define IOPAEN (1u << 2)
#define USART1EN (1u << 14)

#define GPIOA_CRH REGISTER(0x40010804)
#define GPIOA_BSRR REGISTER(0x40010810)

void port_init(void)
{
    RCC_APB2ENR |= IOPAEN | USART1EN;
    (void)RCC_APB2ENR;
    /* PA9: alternate push-pull at 2 MHz. PA10: input, pulled the way of its output bit. */
    GPIOA_CRH = (GPIOA_CRH & ~0xFF0u) | 0x8A0u;
    GPIOA_BSRR = 1u << 10;
    usart_init(8000000);
    systick_init();
}
