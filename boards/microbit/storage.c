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
