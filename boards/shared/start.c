#include "bare.h"

int main(void);

void start(void)
{
    const uint32_t *from = data_image;
    for (volatile uint32_t *to = data_start; to < bss_end; to++) {
        *to = to < data_end ? *from++ : 0;
    }
    main();
}

uintptr_t port_stack_top(void)
{
    return (uintptr_t)stack_top;
}

uintptr_t port_stack_limit(void)
{
    return (uintptr_t)bss_end;
}
