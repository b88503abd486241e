/* What the operators of both precisions share. The file that includes this names onn_term. */

enum { LINEAR, CUBIC, SINE, EXP, SINH, SINC, CHIRP, NODALS, FIRST_MEDIAN_SET = 2 * NODALS };

/* The lower middle value, by Hoare's selection. Reorders `values`. */
static onn_term median(onn_term *values, int count)
{
    const int middle = (count - 1) / 2;
    int low = 0, high = count - 1;
    while (low < high) {
        const onn_term pivot = values[middle];
        int up = low, down = high;
        while (up <= down) {
            if (values[up] < pivot) {
                up++;
            } else if (values[down] > pivot) {
                down--;
            } else {
                const onn_term moved = values[up];
                values[up++] = values[down];
                values[down--] = moved;
            }
        }
        low = down < middle ? up : low;
        high = up > middle ? down : high;
    }
    return values[middle];
}
