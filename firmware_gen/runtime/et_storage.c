#include "et_storage.h"

#define NO_SLOT UINT32_MAX

typedef struct {
    uint32_t at, sequence;
} slot;

static uint32_t slot_bytes(const et_learner *net, const et_storage *storage)
{
    const uint32_t bytes = (uint32_t)net->state_bytes + ET_SLOT_OVERHEAD, page = storage->page;
    return page > 1 ? (bytes + page - 1) / page * page : bytes;
}

/* 1 if the slot's checksum holds, 0 if not, or ET_ERROR_STORAGE. */
static int is_whole(const et_learner *net, const et_storage *storage, uint32_t at)
{
    uint32_t crc = 0, word;
    for (size_t left = net->state_bytes / 4 + 2;; left--, at += 4) {
        if (storage->read(storage->context, at, &word, 4)) {
            return ET_ERROR_STORAGE;
        }
        if (!left) {
            return word == crc;
        }
        crc = et_add_to_crc32(crc, &word, 4);
    }
}

/* A failed read is an error and no empty slot, or a save might replace the only good one. */
static int find_newest(const et_learner *net, const et_storage *storage, uint32_t hash,
                       slot *newest)
{
    const uint32_t bytes = slot_bytes(net, storage);
    newest->at = NO_SLOT;
    newest->sequence = 0;
    if (storage->size / 2 < bytes) {
        return ET_ERROR_STORAGE;
    }
    for (uint32_t at = 0; storage->size - at >= bytes; at += bytes) {
        uint32_t head[2];
        if (storage->read(storage->context, at, head, sizeof head)) {
            return ET_ERROR_STORAGE;
        }
        if (head[1] == hash && head[0] > newest->sequence) {
            const int whole = is_whole(net, storage, at);
            if (whole < 0) {
                return whole;
            }
            if (whole) {
                newest->at = at;
                newest->sequence = head[0];
            }
        }
    }
    return ET_OK;
}

static int holds_state(const et_learner *net, const et_storage *storage, uint32_t at)
{
    const uint8_t *state = (const uint8_t *)net->state;
    for (size_t n = 0; n < net->state_bytes; n += 4) {
        uint8_t saved[4];
        if (storage->read(storage->context, at + 8 + (uint32_t)n, saved, 4)) {
            return 0;
        }
        for (uint_fast8_t byte = 0; byte < 4; byte++) {
            if (saved[byte] != *state++) {
                return 0;
            }
        }
    }
    return 1;
}

int et_save(const et_learner *net, const et_storage *storage, uint32_t hash)
{
    slot newest;
    if (et_wake(net) != ET_OK) {
        return ET_ERROR_STATE;
    }
    (void)et_seal(net);
    const int status = find_newest(net, storage, hash, &newest);
    if (status != ET_OK || (newest.at != NO_SLOT && holds_state(net, storage, newest.at))) {
        return status; /* saving the same again would only wear the storage */
    }
    const uint32_t bytes = slot_bytes(net, storage), head[2] = {newest.sequence + 1, hash};
    const uint32_t at =
        newest.at == NO_SLOT || storage->size - newest.at - bytes < bytes ? 0 : newest.at + bytes;
    const uint32_t crc =
        et_add_to_crc32(et_add_to_crc32(0, head, sizeof head), net->state, net->state_bytes);
    const int failed =
        storage->write(storage->context, at, head, sizeof head) ||
        storage->write(storage->context, at + 8, net->state, net->state_bytes) ||
        storage->write(storage->context, at + 8 + (uint32_t)net->state_bytes, &crc, sizeof crc) ||
        is_whole(net, storage, at) != 1 || !holds_state(net, storage, at); /* worn cells */
    return failed ? ET_ERROR_STORAGE : ET_OK;
}

int et_load(const et_learner *net, const et_storage *storage, uint32_t hash)
{
    slot newest;
    const int status = find_newest(net, storage, hash, &newest);
    if (status != ET_OK || newest.at == NO_SLOT) {
        return status != ET_OK ? status : ET_ERROR_STATE;
    }
    net->status->phase = ET_HALF_WRITTEN;
    if (storage->read(storage->context, newest.at + 8, net->state, net->state_bytes)) {
        et_factory_reset(net);
        return ET_ERROR_STORAGE;
    }
    return ET_OK;
}
