/* For libFuzzer; benchmarks/fuzz_frames.py runs it. The input is used three ways: as the bytes of a
 * line, as a payload that must survive the trip after them, and as sound frames for the link. */
#include <assert.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#include "et_bridge.h"
#include "link.c"

#define LONGEST (ET_FRAME_BYTES(ET_MOST_PAYLOAD) + 3)

static uint8_t wire[LONGEST];
static size_t wire_length, wire_at;
static const uint8_t *input, *input_end;
static jmp_buf line_closed;

static void to_wire(uint8_t byte)
{
    wire[wire_length++] = byte;
}

static void put_on_wire(uint8_t kind, uint8_t sequence, const uint8_t *payload, size_t length)
{
    uint8_t *const frame = malloc(ET_FRAME_BYTES(length)); /* exact, so that ASan sees an overrun */
    frame[ET_FRAME_KIND] = kind;
    frame[ET_FRAME_SEQUENCE] = sequence;
    memcpy(frame + ET_FRAME_PAYLOAD, payload, length);
    wire_length = wire_at = 0;
    et_frame_send(to_wire, frame, length);
    free(frame);
}

static void parse(const uint8_t *data, size_t size)
{
    et_receiver *const parser = calloc(1, sizeof *parser);
    for (size_t n = 0; n < size; n++) {
        const int length = et_frame_receive(parser, data[n]);
        assert(length >= ET_FRAME_BROKEN && length <= ET_MOST_PAYLOAD);
        if (length >= 0) { /* only what the sender would have written is accepted */
            const uint8_t *const frame = ET_FRAME_OF(parser);
            put_on_wire(frame[ET_FRAME_KIND], frame[ET_FRAME_SEQUENCE], frame + ET_FRAME_PAYLOAD,
                        (size_t)length);
            assert(memcmp(wire + 1, data + n + 2 - wire_length, wire_length - 1) == 0);
        }
    }
    const size_t length = size < ET_MOST_PAYLOAD ? size : ET_MOST_PAYLOAD;
    int found = ET_FRAME_INCOMPLETE;
    for (put_on_wire('k', 7, data, length); wire_at < wire_length; wire_at++) {
        found = et_frame_receive(parser, wire[wire_at]);
    }
    assert(found == (int)length && !memcmp(ET_FRAME_OF(parser) + ET_FRAME_PAYLOAD, data, length));
    free(parser);
}

uint8_t port_read(void)
{
    if (wire_at == wire_length) {
        const size_t left = (size_t)(input_end - input);
        const size_t length = left < 3 ? 0 : input[2] % (ET_MOST_PAYLOAD + 1u);
        if (left < 3 + length) {
            longjmp(line_closed, 1);
        }
        put_on_wire(input[0], input[1], input + 3, length);
        input += 3 + length;
    }
    return wire[wire_at++];
}

void port_write(uint8_t byte)
{
    static et_receiver host;
    const int length = et_frame_receive(&host, byte);
    assert(length != ET_FRAME_BROKEN);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    parse(data, size);
    input = data;
    input_end = data + size;
    is_greeted = is_abandoned = 0;
    if (!setjmp(line_closed)) {
        for (;;) { /* echoes as many bytes as the kind says */
            uint8_t bytes[255];
            const uint8_t kind = link_begin(), count = kind == LINK_HELLO ? 0 : kind;
            link_read(bytes, count);
            link_write(bytes, count);
            link_finish();
        }
    }
    return 0;
}
