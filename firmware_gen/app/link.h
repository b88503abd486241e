/* Requests and answers of any length, each carried out once, over a line that loses bytes.
 * edgetrain/bridge/link.py is the other end. */
#ifndef LINK_H
#define LINK_H

#include <stddef.h>
#include <stdint.h>

#define LINK_HELLO 'H'

/* Sends the end of the last answer, waits for a request, and returns its kind. */
uint8_t link_begin(void);

/* The request's next bytes, and the answer's. Either may wait for the host. */
void link_read(void *bytes, size_t count);
void link_write(const void *bytes, size_t count);

/* Whether the host has begun another request. Reads then give zeros, and writes go nowhere. */
int link_is_abandoned(void);

/* One of these ends every request. */
void link_finish(void);
void link_refuse(void);

#endif
