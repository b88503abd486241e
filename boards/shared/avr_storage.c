/* All of an AVR's EEPROM. On other chips this is empty. */
#include "et_storage.h"

#if defined(__AVR__) && E2END > 0
#include <avr/eeprom.h>

#define STORAGE_BYTES (E2END + UINT32_C(1))
#define PAGE_BYTES 1

static int read_bytes(void *context, uint32_t offset, void *bytes, size_t count)
{
    (void)context;
    eeprom_read_block(bytes, (const void *)(uintptr_t)offset, count);
    return 0;
}

static int write_bytes(void *context, uint32_t offset, const void *bytes, size_t count)
{
    (void)context;
    eeprom_update_block(bytes, (void *)(uintptr_t)offset, count); /* spares unchanged cells */
    return 0;
}

void et_board_storage(et_storage *storage)
{
    storage->read = read_bytes;
    storage->write = write_bytes;
    storage->context = NULL;
    storage->size = STORAGE_BYTES;
    storage->page = PAGE_BYTES;
}
#endif
