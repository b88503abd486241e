/* The first 256 bytes of flash. The boot ROM copies them to RAM, checks their CRC and runs them.
 * They map the flash chip into memory with the read command that every such chip knows. */
    .syntax unified
    .thumb
    .section .boot, "ax"

    .equ SSI, 0x18000000
    .equ CTRLR0, 0x00
    .equ CTRLR1, 0x04
    .equ SSIENR, 0x08
    .equ BAUDR, 0x14
    .equ SPI_CTRLR0, 0xF4
    .equ VTOR, 0xE000ED08
    .equ VECTORS, 0x10000100

    adr r0, writes
next:
    ldmia r0!, {r1, r2}
    str r2, [r1]
    ldr r1, [r0]
    cmp r1, #0
    bne next
    ldmia r2!, {r0, r1} /* the last value written is the vector table's address */
    msr msp, r0
    bx r1

    .balign 4
writes:
    .word SSI + SSIENR, 0
    .word SSI + BAUDR, 4                               /* 31 MHz once the CPU is at 125 */
    .word SSI + CTRLR0, 31 << 16 | 3 << 8              /* 32-bit frames; send, then receive */
    .word SSI + CTRLR1, 0                              /* one frame per read */
    .word SSI + SPI_CTRLR0, 0x03 << 24 | 2 << 8 | 6 << 2 /* command 03h, of 8 bits; 24-bit address */
    .word SSI + SSIENR, 1
    .word VTOR, VECTORS
    .word 0

    .org 252
    .word 0x00642230 /* CRC-32/MPEG-2 of the bytes above; the emulator prints a new one */
