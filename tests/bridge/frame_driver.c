/* With no argument, answers each sound frame of its input with the same frame. With one, reports. */
#include <stdio.h>

#include "et_bridge.h"

static void put(uint8_t byte)
{
    putchar(byte);
}

static void report(void)
{
    et_sender host = {put, 254};
    float values[40];
    for (int n = 0; n < 40; n++) {
        values[n] = (float)n / 10;
    }
    et_send_identity(&host, "mine", 0x0012abcdUL);
    printf("gain %d\r\n", 3);
    et_send_sample(&host, values, 40);
    printf("no newline");
    et_send_prediction(&host, 1, values + 1, 2);
    et_send_metric(&host, "=a name that is longer than thirty-two bytes", 0.1f);
}

int main(int count, char **arguments)
{
    static et_receiver receiver;
    (void)arguments;
    if (count > 1) {
        report();
        return 0;
    }
    for (int byte; (byte = getchar()) != EOF;) {
        const int length = et_frame_receive(&receiver, (uint8_t)byte);
        if (length >= 0) {
            et_frame_send(put, ET_FRAME_OF(&receiver), (size_t)length);
        }
    }
    return 0;
}
