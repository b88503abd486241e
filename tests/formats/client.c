/* A program as a user wrote it against the first release's header. It reads rows of floats, and
 * prints what every entry point makes of them. The macros that start with HAS_ say what to call. */
#include <stdio.h>
#include <string.h>

#include "model.h"

#define SAME(name, a, b) typedef char name[(a) == (b) ? 1 : -1]
SAME(ok, ET_OK, 0);
SAME(no_such_input, ET_ERROR_INDEX, -1);
SAME(not_finite, ET_ERROR_NOT_FINITE, -2);

static float input[MODEL_INPUTS], output[MODEL_OUTPUTS];

static void show(const char *what, int result)
{
    printf("%s %d", what, result);
    for (size_t n = 0; n < MODEL_OUTPUTS; n++) {
        printf(" %.9g", (double)output[n]);
    }
    puts("");
}

#if defined(HAS_INT8) || defined(HAS_PUSH_INT8)
static int16_t sums[MODEL_OUTPUTS];

static void show_sums(const char *what, int result)
{
    for (size_t n = 0; n < MODEL_OUTPUTS; n++) {
        output[n] = sums[n];
    }
    show(what, result);
}
#endif

#ifdef MODEL_WINDOW
SAME(waiting, ET_WAITING, -3);

static void push_window(void)
{
    int (*const push)(const float *, float *) = model_push;
    model_reset();
    for (size_t n = 0; n < MODEL_WINDOW + MODEL_HOP; n++) {
        const int result = push(input + n % MODEL_WINDOW * MODEL_CHANNELS, output);
        if (result != ET_WAITING) {
            show("push", result);
        }
    }
#ifdef HAS_PUSH_INT8
    model_reset();
    for (size_t n = 0; n < MODEL_WINDOW + MODEL_HOP; n++) {
        int16_t sample[MODEL_CHANNELS];
        for (size_t channel = 0; channel < MODEL_CHANNELS; channel++) {
            sample[channel] = (int16_t)(500 * input[n % MODEL_WINDOW * MODEL_CHANNELS + channel]);
        }
        const int result = model_push_int8(sample, sums);
        if (result != ET_WAITING) {
            show_sums("push_int8", result);
        }
    }
#endif
}
#endif

#ifdef MODEL_TRAINABLE
SAME(no_such_class, ET_ERROR_LABEL, -4);
SAME(out_of_range, ET_ERROR_RANGE, -5);
SAME(no_inputs, ET_ERROR_NO_INPUTS, -6);
SAME(no_state, ET_ERROR_STATE, -7);
SAME(no_storage, ET_ERROR_STORAGE, -8);

static unsigned char eeprom[3 * (MODEL_STATE_BYTES + 64)], state[MODEL_STATE_BYTES];

static int read_eeprom(void *context, uint32_t offset, void *bytes, size_t count)
{
    return !memcpy(bytes, (unsigned char *)context + offset, count);
}

static int write_eeprom(void *context, uint32_t offset, const void *bytes, size_t count)
{
    return !memcpy((unsigned char *)context + offset, bytes, count);
}

static const et_storage storage = {read_eeprom, write_eeprom, eeprom, sizeof eeprom, 1};

static void learn(int row)
{
    const float target[MODEL_OUTPUTS] = {0.5f};
#if defined(HAS_CLASSES)
    printf("learn %d\n", model_learn(input, row % MODEL_OUTPUTS));
#elif defined(HAS_TARGETS)
    printf("learn %d\n", model_learn(input, target));
#else
    printf("learn %d\n", model_learn(input));
#endif
    printf("loss %.9g\n", (double)model_loss());
    show("learnt", model_predict(input, output));
    printf("teach %d\n", model_teach(0, target));
    printf("save %d\n", model_save(&storage));
    (void)row;
}

/* Keeps this run's storage in the file `path`, unless that exists: then it is what is loaded. */
static void save_and_load(const char *path)
{
    FILE *file = fopen(path, "rb");
    printf("read_state %d\n", model_read_state(0, state, sizeof state));
    model_factory_reset();
    show("factory", model_predict(input, output));
    printf("write_state %d\n", model_write_state(0, state, sizeof state));
    printf("commit %d\n", model_commit_state());
    show("committed", model_predict(input, output));
    model_factory_reset();
    if (file ? !fread(eeprom, sizeof eeprom, 1, file)
             : !fwrite(eeprom, sizeof eeprom, 1, file = fopen(path, "wb"))) {
        puts("no storage");
    }
    fclose(file);
    printf("load %d\n", model_load(&storage));
    show("loaded", model_predict(input, output));
    printf("identity %lu\n", (unsigned long)MODEL_IDENTITY);
}
#endif

int main(int count, char **arguments)
{
    int (*const predict)(const float *, float *) = model_predict;
    const char *(*const label)(int) = model_label;
    printf("hash %lu\n", (unsigned long)MODEL_HASH);
    printf("fits %d\n", MODEL_FLASH_BYTES > 0 && MODEL_RAM_BYTES > 0);
    for (int row = 0; fread(input, sizeof input, 1, stdin) == 1; row++) {
        const int result = predict(input, output);
        show("predict", result);
        printf("label:%s\n", label(result));
#ifdef HAS_STEPS
        for (size_t n = 0; n < MODEL_INPUTS; n++) {
            (void)model_set_input(n, input[n]);
        }
        const int stepwise = model_run();
        model_get_outputs(output);
        show("run", stepwise);
#endif
#ifdef HAS_INT8
        uint8_t codes[MODEL_INPUTS];
        for (size_t n = 0; n < MODEL_INPUTS; n++) {
            codes[n] = (uint8_t)(37 * n + 91 * (size_t)row);
        }
        show_sums("predict_int8", model_predict_int8(codes, sums));
#endif
#ifdef MODEL_WINDOW
        push_window();
#endif
#ifdef MODEL_TRAINABLE
        learn(row);
#endif
    }
#ifdef MODEL_TRAINABLE
    save_and_load(arguments[count - 1]);
#endif
    return !count || !arguments;
}
