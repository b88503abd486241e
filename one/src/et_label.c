/* Whatever flags the core chose, floats must round as they do in Python. */
#if defined(__GNUC__) && !defined(__clang__) && !defined(__AVR__)
#pragma GCC optimize("O2", "no-fast-math", "fp-contract=off")
#endif

#include "et.h"

const char *et_label(et_address labels, int index, char *room)
{
    for (; index > 0; labels++) {
        index -= ET_U8(labels) == 0;
    }
#ifdef __AVR__
    for (char *next = room; (*next = (char)ET_U8(labels)) != 0; next++) {
        labels++;
    }
    return room;
#else
    (void)room;
    return (const char *)labels;
#endif
}
