/* An STM32F405 on its 16 MHz internal oscillator. USART2 sends on D3 (PA2), receives on D2 (PA3). */
#include "bare.h"

#define USART_BASE 0x40004400
#include "stm32_usart.h"

#define RCC_AHB1ENR REGISTER(0x40023830)
#define RCC_APB1ENR REGISTER(0x40023840)
#define GPIOAEN (1u << 0)
#define USART2EN (1u << 17)

#define GPIOA_MODER REGISTER(0x40020000)
#define GPIOA_PUPDR REGISTER(0x4002000C)
#define GPIOA_AFRL REGISTER(0x40020020)

void port_init(void)
{
    RCC_AHB1ENR |= GPIOAEN;
    RCC_APB1ENR |= USART2EN;
    (void)RCC_APB1ENR; /* a clock takes two cycles to arrive */
    GPIOA_AFRL = (GPIOA_AFRL & ~0xFF00u) | 0x7700u; /* alternate function 7 */
    GPIOA_PUPDR = (GPIOA_PUPDR & ~0xC0u) | 0x40u;   /* an open receive line idles high */
    GPIOA_MODER = (GPIOA_MODER & ~0xF0u) | 0xA0u;   /* both pins alternate */
    usart_init(16000000);
    systick_init();
}
