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

static void complain(uint8_t kind, uint8_t sequence)
{
    uint8_t frame[ET_FRAME_BYTES(0)];
    frame[ET_FRAME_KIND] = kind;
    frame[ET_FRAME_SEQUENCE] = sequence;
    et_frame_send(port_write, frame, 0);
}

static void send_answer(void)
{
    et_frame_send(port_write, answer, 1u + written);
}

static void await_new_frame(uint8_t may_continue)
{
    for (;;) {
        const int length = et_frame_receive(&receiver, port_read());
        if (length < 0) {
            if (length == ET_FRAME_BROKEN) {
                complain(BROKEN, 0);
            }
            continue;
        }
        const uint8_t kind = REQUEST[ET_FRAME_KIND], sequence = REQUEST[ET_FRAME_SEQUENCE];
        if (kind != LINK_HELLO && is_greeted && sequence == answer[ET_FRAME_SEQUENCE]) {
            send_answer();
        } else if (kind == LINK_HELLO || (is_greeted && (may_continue || kind != CONTINUE))) {
            is_greeted = 1;
            answer[ET_FRAME_SEQUENCE] = sequence;
            received = (uint8_t)length;
            taken = written = 0;
            return;
        } else {
            complain(STRANGER, sequence);
        }
    }
}

static void reply(uint8_t kind)
{
    if (!is_abandoned) {
        answer[ET_FRAME_KIND] = kind;
        answer[ET_FRAME_PAYLOAD] = taken;
        send_answer();
    }
}

static void take_turns(uint8_t kind)
{
    reply(kind);
    await_new_frame(1);
    is_abandoned = REQUEST[ET_FRAME_KIND] != CONTINUE;
}

uint8_t link_begin(void)
{
    if (!is_abandoned) {
        await_new_frame(0);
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
    reply(FINISHED);
}

void link_refuse(void)
{
    reply(REFUSED);
}
