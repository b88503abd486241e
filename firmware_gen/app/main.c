/* The serial firmware. firmware_gen/link.py is the other end, and describes the requests. */
#include "app.h"
#include "model.h"

#define PAINT 0xC5
#define PAINT_DEPTH 8192u /* more would only slow the start on a board with much RAM */
#define PAINT_MARGIN 16u  /* spares the frame of the function that paints */

static uint32_t totals[2], started, stopwatch_cost;
static uint8_t request;

static uintptr_t paint_bottom(void)
{
    const uintptr_t top = port_stack_top(), limit = port_stack_limit();
    return top - limit > PAINT_DEPTH ? top - PAINT_DEPTH : limit;
}

static __attribute__((noinline)) void paint_stack(void)
{
    volatile uintptr_t bottom = paint_bottom();
    for (uintptr_t at = bottom; at < (uintptr_t)&bottom - PAINT_MARGIN; at++) {
        *(volatile uint8_t *)at = PAINT;
    }
}

static uint32_t stack_peak(void)
{
    uintptr_t at = paint_bottom();
    while (*(volatile uint8_t *)at == PAINT) {
        at++;
    }
    return (uint32_t)(port_stack_top() - at);
}

float app_receive(void)
{
    union {
        float value;
        uint8_t bytes[4];
    } received;
    if (request == 'B') {
        return (float)port_read();
    }
    for (size_t n = 0; n < sizeof received; n++) {
        received.bytes[n] = port_read();
    }
    return received.value;
}

void app_send(const void *bytes, size_t count)
{
    for (size_t n = 0; n < count; n++) {
        port_write(((const uint8_t *)bytes)[n]);
    }
}

__attribute__((noinline)) void app_start(void)
{
    started = port_ticks();
}

__attribute__((noinline)) void app_charge(int total)
{
    const uint32_t ticks = port_ticks() - started;
    totals[total] += ticks > stopwatch_cost ? ticks - stopwatch_cost : 0;
}

static void send_number(uint32_t number)
{
    app_send(&number, sizeof number);
}

int main(void)
{
    port_init();
    paint_stack();
    app_start();
    app_charge(APP_NETWORK);
    stopwatch_cost = totals[APP_NETWORK];
    for (;;) {
        request = port_read();
        if (request & 0x80) {
            port_write('e');
            port_write('t');
            port_write(request);
            send_number(MODEL_HASH);
        } else if (request == 'S') {
            send_number(stack_peak());
        } else if (request == 'F' || request == 'B') {
            totals[APP_NETWORK] = totals[APP_CONVERSION] = 0;
            app_predict();
            app_send(totals, sizeof totals);
        }
    }
}
