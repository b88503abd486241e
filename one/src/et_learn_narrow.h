/* Faster kernels for a sparse layer of one tile. The results are those of the plain ones. */

#if defined(__thumb2__) && defined(__GNUC__) && (__GNUC__ >= 7 || defined(__clang__))
/* Rows are short, so a loop's overhead would dominate: each jumps into straight code instead. */
#define FALL __attribute__((fallthrough))
#define FOUR_LINKS(left, DO)                                                                     \
    case left: DO(-left); FALL; case left - 1: DO(1 - left); FALL;                               \
    case left - 2: DO(2 - left); FALL; case left - 3: DO(3 - left); FALL;
#define EACH_LINK(links, DO)                                                                     \
    weight += links;                                                                             \
    index += links;                                                                              \
    switch (links) {                                                                             \
    default:                                                                                     \
        do {                                                                                     \
            DO(-(ptrdiff_t)links);                                                               \
        } while (--links > 32);                                                                  \
        FALL;                                                                                    \
    FOUR_LINKS(32, DO) FOUR_LINKS(28, DO) FOUR_LINKS(24, DO) FOUR_LINKS(20, DO)                  \
    FOUR_LINKS(16, DO) FOUR_LINKS(12, DO) FOUR_LINKS(8, DO) FOUR_LINKS(4, DO)                    \
    case 0: break;                                                                               \
    }
#else
#define EACH_LINK(links, DO)                                                                     \
    for (const uint8_t *const last = index + links; index != last; weight++, index++) {          \
        DO(0);                                                                                   \
    }
#endif

#define PASS_AND_MOVE(n) pass_and_move(weight + (n), input, below, index[n], error, step, by)

static NEVER_INLINE void forward_narrow(const layer *l, const number *input, number *output)
{
    const number *weight = l->weight, *bias = l->bias, *const end = weight;
    const uint8_t *index = l->index, *count = l->count;
    do {
        size_t links = *count++;
        total sum = first_sum(*bias++);
        EACH_LINK(links, ADD_TERM)
        *output++ = neuron_value(sum);
    } while (bias != end);
}

#define EACH_ROW(DO)                                                                             \
    number *weight = l->weight, *bias = l->bias, *const end = weight;                            \
    const uint8_t *index = l->index, *count = l->count;                                          \
    do {                                                                                         \
        size_t links = *count++;                                                                 \
        if (errors->bits) {                                                                      \
            const number error = held_error(errors->sum), step = step_of(error, by);             \
            *bias = moved_bias(*bias, step, by);                                                 \
            EACH_LINK(links, DO)                                                                 \
        } else {                                                                                 \
            weight += links;                                                                     \
            index += links;                                                                      \
        }                                                                                        \
        errors++;                                                                                \
    } while (++bias != end)

static NEVER_INLINE void move_narrow(const layer *l, const number *input, const error_cell *errors,
                                     step_rate by)
{
    EACH_ROW(MOVE);
}

static NEVER_INLINE void pass_and_move_narrow(const layer *l, const number *input,
                                              const error_cell *errors, error_cell *below, step_rate by)
{
    EACH_ROW(PASS_AND_MOVE);
}
