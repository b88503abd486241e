/* Whatever flags the core chose, floats must round as they do in Python. */
#if defined(__GNUC__) && !defined(__clang__) && !defined(__AVR__)
#pragma GCC optimize("O2", "no-fast-math", "fp-contract=off")
#endif

/* Frames are stuffed with COBS, so that a zero on the line is always a frame's edge. None is long
 * enough to need COBS's rule for 254 bytes without a zero. */
#include "et_bridge.h"

#if defined(__AVR__) && !defined(__clang__)
#pragma GCC optimize("Os") /* flash is short, and the UART sets the pace */
#endif

#define MARK (0xF8 + ET_PROTOCOL) /* a byte that no UTF-8 text holds */
#define CRC_RESIDUE 0x2144DF1CUL  /* the CRC-32 of any bytes followed by their own */

/* Bit by bit, since a table would take 1 KiB. */
static uint32_t crc32(const uint8_t *bytes, size_t count)
{
    uint32_t crc = 0xFFFFFFFFUL;
    while (count--) {
        crc ^= *bytes++;
        for (uint8_t bit = 0; bit < 8; bit++) {
            crc = crc & 1 ? crc >> 1 ^ 0xEDB88320UL : crc >> 1;
        }
    }
    return ~crc;
}

void et_frame_send(et_write write, uint8_t *frame, size_t payload)
{
    uint8_t *end = frame + ET_FRAME_PAYLOAD + payload;
    frame[ET_FRAME_MARK] = MARK;
    uint32_t crc = crc32(frame, ET_FRAME_PAYLOAD + payload);
    for (uint8_t n = 0; n < 4; n++, crc >>= 8) {
        *end++ = (uint8_t)crc;
    }
    write(0);
    for (;; frame++) {
        uint8_t run = 0;
        while (frame + run < end && frame[run]) {
            run++;
        }
        write((uint8_t)(run + 1));
        while (run--) {
            write(*frame++);
        }
        if (frame == end) {
            break;
        }
    }
    write(0);
}

int et_frame_receive(et_receiver *receiver, uint8_t byte)
{
    const size_t count = receiver->count, room = sizeof receiver->stuffed;
    if (byte) {
        if (count < room) {
            receiver->stuffed[count] = byte;
        }
        if (count <= room) { /* one more than there is room for marks it as too long */
            receiver->count++;
        }
        return ET_FRAME_INCOMPLETE;
    }
    receiver->count = 0;
    if (count == 0) {
        return ET_FRAME_INCOMPLETE;
    }
    if (count < 1 + ET_FRAME_BYTES(0) || count > room) {
        return ET_FRAME_BROKEN;
    }
    size_t at = 0;
    while (at < count) {
        const uint8_t step = receiver->stuffed[at];
        receiver->stuffed[at] = 0;
        at += step;
    }
    const uint8_t *const frame = ET_FRAME_OF(receiver);
    if (at != count || frame[ET_FRAME_MARK] != MARK || crc32(frame, count - 1) != CRC_RESIDUE) {
        return ET_FRAME_BROKEN;
    }
    return (int)count - 1 - ET_FRAME_BYTES(0);
}
