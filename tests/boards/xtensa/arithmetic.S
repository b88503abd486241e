/* What the compiler expects in an ESP8266's ROM, from the ESP32's divider and multiplier. The
 * assembler does not know those instructions, so they are given by their fields. */
.macro three opcode, result, one, other
    .byte \other << 4, \result << 4 | \one, \opcode
.endm

.macro function name
    .text
    .align 4
    .global \name
\name:
.endm

.macro whole name, opcode
    function \name
    three \opcode, 2, 2, 3
    ret
.endm

whole __udivsi3, 0xC2
whole __divsi3, 0xD2
whole __umodsi3, 0xE2

function __muldi3
    mull a3, a3, a4
    mull a5, a5, a2
    add a3, a3, a5
    three 0xA2, 5, 2, 4 /* muluh */
    add a3, a3, a5
    mull a2, a2, a4
    ret

function reset
    movi a1, stack_top
    call0 main
