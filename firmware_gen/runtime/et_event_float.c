#include "et_event.h"

void et_decide_by_outputs(const et_decision *decision, const float *outputs)
{
    for (size_t n = 0; n < decision->classes; n++) {
        const float output = outputs[n];
        et_put_level(decision, n, output >= 1.0f ? 255 : output > 0.0f ? (uint8_t)(output * 255.0f) : 0);
    }
    et_decide(decision);
}
