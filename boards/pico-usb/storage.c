/* The last 512 KiB of a Pico's flash, if pico-sdk builds this with -DET_PICO_STORAGE and links
 * hardware_flash. The other core must not be running from flash. Otherwise this is empty. */
#include "et_storage.h"

#ifdef ET_PICO_STORAGE
#include <string.h>

#include "hardware/flash.h"
#include "hardware/sync.h"

#define STORAGE_BYTES 0x80000u
#define STORAGE_START (PICO_FLASH_SIZE_BYTES - STORAGE_BYTES)

static int read_bytes(void *context, uint32_t offset, void *bytes, size_t count)
{
    (void)context;
    memcpy(bytes, (const void *)(XIP_BASE + STORAGE_START + offset), count);
    return 0;
}

/* The flash takes 256 bytes at a time, and ones leave what is there. */
static int write_bytes(void *context, uint32_t offset, const void *bytes, size_t count)
{
    const uint8_t *next = (const uint8_t *)bytes;
    (void)context;
    for (uint32_t at = STORAGE_START + offset; count;) {
        uint8_t page[FLASH_PAGE_SIZE];
        const size_t skipped = at % sizeof page, room = sizeof page - skipped;
        const size_t taken = count < room ? count : room;
        memset(page, 0xFF, sizeof page);
        memcpy(page + skipped, next, taken);
        const uint32_t interrupts = save_and_disable_interrupts();
        if (at % FLASH_SECTOR_SIZE == 0) {
            flash_range_erase(at, FLASH_SECTOR_SIZE);
        }
        flash_range_program(at - skipped, page, sizeof page);
        restore_interrupts(interrupts);
        at += taken;
        next += taken;
        count -= taken;
    }
    return 0;
}

void et_board_storage(et_storage *storage)
{
    storage->read = read_bytes;
    storage->write = write_bytes;
    storage->context = NULL;
    storage->size = STORAGE_BYTES;
    storage->page = FLASH_SECTOR_SIZE;
}
#endif
