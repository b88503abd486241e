/* Frames to and from edgetrain over a serial line. Numbers travel as they lie in memory, so the
 * chip must be little-endian. */
#ifndef ET_BRIDGE_H
#define ET_BRIDGE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Sends one byte, and waits if it has to. */
typedef void (*et_write)(uint8_t byte);

/* et_send.c: reports for `edgetrain monitor` and `edgetrain record`. Ordinary text may be printed
 * between two calls, but not by an interrupt during one. */
typedef struct {
    et_write write;
    uint8_t sequence; /* counts frames, so that the host can tell how many it missed */
} et_sender;

/* Of values and outputs the first 65,535 are sent, and of a name the first 32 bytes. */
void et_send_sample(et_sender *sender, const float *values, size_t count);
void et_send_prediction(et_sender *sender, int result, const float *outputs, size_t count);
void et_send_metric(et_sender *sender, const char *name, float value);
void et_send_identity(et_sender *sender, const char *board, uint32_t model_hash);

/* et_frame.c: a frame is a mark, a kind, a sequence number, the payload and a CRC-32. */
enum { ET_FRAME_MARK, ET_FRAME_KIND, ET_FRAME_SEQUENCE, ET_FRAME_PAYLOAD };
#define ET_PROTOCOL 1
#define ET_MOST_PAYLOAD 72
#define ET_FRAME_BYTES(payload) (ET_FRAME_PAYLOAD + (payload) + 4)

/* `frame` has ET_FRAME_BYTES(payload) bytes, of which this fills in the mark and the CRC. */
void et_frame_send(et_write write, uint8_t *frame, size_t payload);

/* Starts as all zeros. */
typedef struct {
    uint8_t count;
    uint8_t stuffed[1 + ET_FRAME_BYTES(ET_MOST_PAYLOAD)];
} et_receiver;

#define ET_FRAME_OF(receiver) ((receiver)->stuffed + 1)
#define ET_FRAME_INCOMPLETE (-1)
#define ET_FRAME_BROKEN (-2)

/* Takes any byte. If that ends a sound frame, returns the length of its payload, and the frame is
 * at ET_FRAME_OF(receiver) until the next call. */
int et_frame_receive(et_receiver *receiver, uint8_t byte);

#ifdef __cplusplus
}
#endif

#endif
