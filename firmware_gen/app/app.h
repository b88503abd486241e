/* Between the serial loop in main.c and the part that depends on the model's family. */
#ifndef APP_H
#define APP_H

#include <stddef.h>
#include <stdint.h>

#include "port.h"

/* The family's part: takes one sample, predicts, and sends the outputs. */
void app_predict(void);

/* The sample's next value. */
float app_receive(void);
void app_send(const void *bytes, size_t count);

/* Adds the time since app_start() to one of the two totals that follow the outputs. */
enum { APP_NETWORK, APP_CONVERSION };
void app_start(void);
void app_charge(int total);

#endif
