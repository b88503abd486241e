/* Learns as many windows as its argument says, and prints the score and cause of the others. */
#include <stdio.h>
#include <stdlib.h>

#include "model.h"

int main(int count, char **arguments)
{
    float sample[MODEL_CHANNELS], score;
    for (int lessons = atoi(arguments[count - 1]); fread(sample, sizeof sample, 1, stdin) == 1;) {
        et_cause cause;
        if (model_push(sample, &score) == ET_WAITING) {
            continue;
        }
        if (lessons-- > 0) {
            if (model_teach(0, NULL) != 0 || model_teach(0, NULL) != ET_ERROR_NO_INPUTS) {
                return 1;
            }
            continue;
        }
        model_cause(&cause);
        printf("%.9g %d %d %d\n", (double)score, cause.channel, cause.band, cause.is_higher);
    }
    return 0;
}
