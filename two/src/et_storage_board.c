/* Whatever flags the core chose, floats must round as they do in Python. */
#if defined(__GNUC__) && !defined(__clang__) && !defined(__AVR__)
#pragma GCC optimize("O2", "no-fast-math", "fp-contract=off")
#endif

/* The last 32 KiB of an nRF51's 256 KiB of flash, or with -DET_BARE_NRF52833 the last 128 KiB of
 * that chip's, where a bootloader may lie. On other chips this is empty. */
#include "et_storage.h"

#if defined(NRF51) || defined(ET_BARE_NRF52833)

#ifdef NRF51
#define STORAGE_START UINT32_C(0x38000)
#define STORAGE_BYTES UINT32_C(0x8000)
#define PAGE_BYTES 1024
#else
#define STORAGE_START UINT32_C(0x60000)
#define STORAGE_BYTES UINT32_C(0x20000)
#define PAGE_BYTES 4096
#endif

/* The flash controller. Under a SoftDevice, which owns it, write your own callbacks. */
#define WORD_AT(address) (*(volatile uint32_t *)(uintptr_t)(address))
#define NVMC_READY WORD_AT(0x4001E400)
#define NVMC_CONFIG WORD_AT(0x4001E504)
#define NVMC_ERASEPAGE WORD_AT(0x4001E508)

enum { READ_ONLY, MAY_WRITE, MAY_ERASE };

static void allow(uint32_t mode)
{
    while (!NVMC_READY) {
    }
    NVMC_CONFIG = mode;
    while (!NVMC_READY) {
    }
}

static int read_bytes(void *context, uint32_t offset, void *bytes, size_t count)
{
    const volatile uint8_t *const flash = (const volatile uint8_t *)(STORAGE_START + offset);
    (void)context;
    for (size_t n = 0; n < count; n++) {
        ((uint8_t *)bytes)[n] = flash[n];
    }
    return 0;
}

static int write_bytes(void *context, uint32_t offset, const void *bytes, size_t count)
{
    const uint8_t *next = (const uint8_t *)bytes;
    (void)context;
    for (uint32_t at = STORAGE_START + offset; count; count -= 4, at += 4, next += 4) {
        if (at % PAGE_BYTES == 0) {
            allow(MAY_ERASE);
            NVMC_ERASEPAGE = at;
        }
        allow(MAY_WRITE);
        WORD_AT(at) = next[0] | (uint32_t)next[1] << 8 | (uint32_t)next[2] << 16 |
                      (uint32_t)next[3] << 24;
    }
    allow(READ_ONLY);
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

/* On any other chip there is no room, so that saving and loading give ET_ERROR_STORAGE. */
#include "et_storage.h"

#if !defined(ET_BOARD_STORAGE) && !defined(ARDUINO) && defined(__GNUC__)
__attribute__((weak)) void et_board_storage(et_storage *storage)
{
    storage->read = NULL;
    storage->write = NULL;
    storage->context = NULL;
    storage->size = 0;
    storage->page = 1;
}
#endif
