/* Whatever flags the core chose, floats must round as they do in Python. */
#if defined(__GNUC__) && !defined(__clang__) && !defined(__AVR__)
#pragma GCC optimize("O2", "no-fast-math", "fp-contract=off")
#endif

#include "et_bridge.h"

#define MOST_NAME 32
#define MOST_VALUES 16 /* in one frame */

typedef struct {
    uint8_t length;
    uint8_t frame[ET_FRAME_BYTES(ET_MOST_PAYLOAD)];
} report;

static void add(report *to, const void *bytes, size_t count)
{
    for (size_t n = 0; n < count; n++) {
        to->frame[ET_FRAME_PAYLOAD + to->length++] = ((const uint8_t *)bytes)[n];
    }
}

static void send(et_sender *sender, uint8_t kind, report *whole)
{
    whole->frame[ET_FRAME_KIND] = kind;
    whole->frame[ET_FRAME_SEQUENCE] = sender->sequence++;
    et_frame_send(sender->write, whole->frame, whole->length);
}

static void send_values(et_sender *sender, uint8_t kind, int result, const float *values,
                        size_t count)
{
    const int16_t short_result = (int16_t)result;
    const uint16_t total = count == (uint16_t)count ? (uint16_t)count : 0xFFFFu;
    uint16_t first = 0;
    do {
        report piece;
        piece.length = 0;
        add(&piece, &short_result, sizeof short_result);
        add(&piece, &total, sizeof total);
        add(&piece, &first, sizeof first);
        for (uint8_t n = 0; n < MOST_VALUES && first < total; n++) {
            add(&piece, values + first++, sizeof *values);
        }
        send(sender, kind, &piece);
    } while (first < total);
}

static void send_named(et_sender *sender, uint8_t kind, const void *four_bytes, const char *name)
{
    report named;
    named.length = 0;
    add(&named, four_bytes, 4);
    for (uint8_t n = 0; n < MOST_NAME && name[n]; n++) {
        add(&named, name + n, 1);
    }
    send(sender, kind, &named);
}

void et_send_sample(et_sender *sender, const float *values, size_t count)
{
    send_values(sender, 's', 0, values, count);
}

void et_send_prediction(et_sender *sender, int result, const float *outputs, size_t count)
{
    send_values(sender, 'p', result, outputs, count);
}

void et_send_metric(et_sender *sender, const char *name, float value)
{
    send_named(sender, 'm', &value, name);
}

void et_send_identity(et_sender *sender, const char *board, uint32_t model_hash)
{
    send_named(sender, 'i', &model_hash, board);
}
