/* The board speaks only to answer a frame, and the host sends none until it has that answer, so
 * the UART needs no buffer. The last answer is kept, for when its frame comes again. */
#include "link.h"

#include "et_bridge.h"
#include "port.h"

#if defined(__AVR__) && !defined(__clang__)
#pragma GCC optimize("Os") /* flash is short, and the UART sets the pace */
#endif

#ifdef __AVR__
#define ANSWER_PAYLOAD 40 /* spares RAM, for a few more frames */
#else
#define ANSWER_PAYLOAD ET_MOST_PAYLOAD
#endif

enum { CONTINUE = '+' };
enum { READING = '<', WRITING = '>', FINISHED = '.', REFUSED = '!', BROKEN = '?', STRANGER = '^' };

static et_receiver receiver;
static uint8_t answer[ET_FRAME_BYTES(ANSWER_PAYLOAD)];
static uint8_t received, taken, written; /* bytes of the two payloads */
static uint8_t is_greeted, is_abandoned;

#define REQUEST ET_FRAME_OF(&receiver)

/* Sends the answer, and waits for a new frame. Repeats and complaints leave by the same call, so
 * that a bad line takes no more stack than a good one. */
static void exchange(uint8_t may_continue)
{
    uint8_t complaint[ET_FRAME_BYTES(0)], *frame = is_greeted ? answer : NULL;
    answer[ET_FRAME_PAYLOAD] = taken;
    for (;;) {
        int length;
        if (frame) {
            et_frame_send(port_write, frame, frame == answer ? 1u + written : 0);
        }
        while ((length = et_frame_receive(&receiver, port_read())) == ET_FRAME_INCOMPLETE) {
        }
        const uint8_t kind = REQUEST[ET_FRAME_KIND], sequence = REQUEST[ET_FRAME_SEQUENCE];
        frame = complaint;
        if (length < 0) {
            complaint[ET_FRAME_KIND] = BROKEN;
            complaint[ET_FRAME_SEQUENCE] = 0;
        } else if (kind != LINK_HELLO && is_greeted && sequence == answer[ET_FRAME_SEQUENCE]) {
            frame = answer;
        } else if (kind == LINK_HELLO || (is_greeted && (may_continue || kind != CONTINUE))) {
            is_greeted = 1;
            answer[ET_FRAME_SEQUENCE] = sequence;
            received = (uint8_t)length;
            taken = written = 0;
            return;
        } else {
            complaint[ET_FRAME_KIND] = STRANGER;
            complaint[ET_FRAME_SEQUENCE] = sequence;
        }
    }
}

static void take_turns(uint8_t kind)
{
    answer[ET_FRAME_KIND] = kind;
    exchange(1);
    is_abandoned = REQUEST[ET_FRAME_KIND] != CONTINUE;
}

uint8_t link_begin(void)
{
    if (!is_abandoned) {
        exchange(0);
    }
    is_abandoned = 0;
    return REQUEST[ET_FRAME_KIND];
}

void link_read(void *bytes, size_t count)
{
    for (uint8_t *next = bytes; count--; next++) {
        while (!is_abandoned && taken == received) {
            take_turns(READING);
        }
        *next = is_abandoned ? 0 : REQUEST[ET_FRAME_PAYLOAD + taken++];
    }
}

void link_write(const void *bytes, size_t count)
{
    for (const uint8_t *next = bytes; count--; next++) {
        if (!is_abandoned && written == ANSWER_PAYLOAD - 1) {
            take_turns(WRITING);
        }
        if (!is_abandoned) {
            answer[ET_FRAME_PAYLOAD + 1 + written++] = *next;
        }
    }
}

int link_is_abandoned(void)
{
    return is_abandoned;
}

void link_finish(void)
{
    answer[ET_FRAME_KIND] = FINISHED;
}

void link_refuse(void)
{
    answer[ET_FRAME_KIND] = REFUSED;
}
