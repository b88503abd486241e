/* Keeping what was learnt through a loss of power.
 * This file and its siblings may go into any firmware, open or closed. */
#ifndef ET_STORAGE_H
#define ET_STORAGE_H

#include "et_learn.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A slot holds a sequence number, the model's hash, the state and a CRC-32 of those three.
 * A save under a name has that in place of the state's own checksum, and the CRC-32 inverted. */
#define ET_SLOT_OVERHEAD 12

/* The storage is cut into as many slots as fit, each starting on a page, and saves go round them.
 * They pass over a worn slot, and over the newest save of every other model.
 * A save writes one slot from its start, in order, in multiples of 4 bytes. So a driver for flash
 * erases a page when a write reaches its first byte. The callbacks return 0 for success. */
typedef struct {
    int (*read)(void *context, uint32_t offset, void *bytes, size_t count);
    int (*write)(void *context, uint32_t offset, const void *bytes, size_t count);
    void *context;
    uint32_t size; /* bytes; two slots are needed, and more spread the wear */
    uint32_t page; /* bytes erased at once; 1 for EEPROM */
} et_storage;

/* et_storage.c. After loading, commit the state. `name` tells apart the models of one firmware.
 * With ET_NO_NAME a model loads its newest save under any name, and any name loads what it saves. */
#define ET_NO_NAME 0
int et_save_as(const et_learner *net, const et_storage *storage, uint32_t hash, uint32_t name);
int et_load_as(const et_learner *net, const et_storage *storage, uint32_t hash, uint32_t name);

/* The same with ET_NO_NAME. */
int et_save(const et_learner *net, const et_storage *storage, uint32_t hash);
int et_load(const et_learner *net, const et_storage *storage, uint32_t hash);

/* et_storage_board.c: all of an AVR's EEPROM, or the last 32 KiB of an nRF51's 256 KiB of flash.
 * An Arduino library knows more cores. On any other chip the storage has a size of 0, unless you
 * compile with -DET_BOARD_STORAGE and write the function yourself. */
#if !defined(ET_BOARD_STORAGE) && ((defined(__AVR__) && E2END > 0) || defined(NRF51) ||           \
                                   defined(ET_BARE_NRF52833) || defined(ET_PICO_STORAGE))
#define ET_BOARD_STORAGE 1
#endif
void et_board_storage(et_storage *storage);

#ifdef __cplusplus
}
#endif

#endif
