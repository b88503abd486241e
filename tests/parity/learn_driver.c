/* Calls a trainable model's functions as tests/learners.py says, on any board. */
#include "model.h"
#include "port.h"

static float input[MODEL_INPUTS], output[MODEL_OUTPUTS];

static void receive(void *bytes, size_t count)
{
    for (uint8_t *next = (uint8_t *)bytes; count--;) {
        *next++ = port_read();
    }
}

static void send(const void *bytes, size_t count)
{
    for (const uint8_t *next = (const uint8_t *)bytes; count--;) {
        port_write(*next++);
    }
}

static int learn(uint32_t *ticks)
{
    int16_t label;
    receive(input, sizeof input);
    receive(output, sizeof output);
    receive(&label, sizeof label);
    const uint32_t started = port_ticks();
    const int result = LEARN;
    *ticks = port_ticks() - started;
    return result;
}

static int serve(uint8_t command, uint32_t *ticks)
{
    int result = ET_OK;
    uint8_t byte;
#ifdef ET_BOARD_STORAGE
    et_storage storage;
    et_board_storage(&storage);
    if (command == 'S' || command == 'O') {
        return command == 'S' ? model_save(&storage) : model_load(&storage);
    }
#endif
    if (command == 'L') {
        result = learn(ticks);
    } else if (command == 'P') {
        receive(input, sizeof input);
        result = model_predict(input, output);
        send(output, sizeof output);
    } else if (command == 'F') {
        model_factory_reset();
    } else if (command == 'R') {
        for (size_t n = 0; n < MODEL_STATE_BYTES; n++) {
            result = model_read_state(n, &byte, 1);
            port_write(byte);
        }
    } else if (command == 'W') {
        for (size_t n = 0; n < MODEL_STATE_BYTES; n++) {
            byte = port_read();
            model_write_state(n, &byte, 1);
        }
        result = model_commit_state();
    }
    return result;
}

int main(void)
{
    port_init();
    for (uint8_t byte = 0; byte != '!';) {
        port_write(byte = port_read());
    }
    for (;;) {
        uint32_t ticks = 0;
        const int16_t result = (int16_t)serve(port_read(), &ticks);
        const float loss = model_loss();
        send(&result, sizeof result);
        send(&loss, sizeof loss);
        send(&ticks, sizeof ticks);
    }
}
