/* The twin of edgetrain/ops/frame.py. */
#include "et_camera.h"

#define MOST_PIXELS 0x1000000UL /* so that a box's sum fits 32 bits */

/* Returns the pixels left out before the part that is kept. */
static size_t divide(et_camera_side *side, uint32_t whole, uint32_t wanted, uint16_t boxes)
{
    const uint16_t kept = (uint16_t)(wanted > whole ? whole : wanted ? wanted : 1);
    side->boxes = boxes;
    side->length = kept / boxes;
    side->remainder = kept % boxes;
    side->owed = 0;
    return (size_t)((whole - kept) / 2);
}

/* The next box's length, which is 0 where a small frame's pixel serves again. */
static uint16_t step(et_camera_side *side)
{
    if (side->owed >= side->boxes - side->remainder) {
        side->owed = (uint16_t)(side->owed - (side->boxes - side->remainder));
        return (uint16_t)(side->length + 1);
    }
    side->owed = (uint16_t)(side->owed + side->remainder);
    return side->length;
}

int et_camera_start(et_camera *camera, const void *frame, size_t width, size_t height, int format,
                    uint16_t columns, uint16_t rows, uint8_t channels)
{
    const uint32_t wide = (uint16_t)width, high = (uint16_t)height;
    if (!frame || !wide || !high || wide != width || high != height || wide * high > MOST_PIXELS ||
        format < ET_GREY || format > ET_RGB565_LE) {
        return ET_ERROR_FRAME;
    }
    const size_t top = divide(&camera->down, high, wide * rows / columns, rows);
    const size_t left = divide(&camera->across, wide, high * columns / rows, columns);
    camera->format = (uint8_t)format;
    camera->pixel_bytes = format == ET_GREY ? 1 : format == ET_RGB888 ? 3 : 2;
    camera->channels = channels;
    camera->stride = width * camera->pixel_bytes;
    camera->row = (const uint8_t *)frame + top * camera->stride + left * camera->pixel_bytes;
    camera->box_rows = camera->boxes_left = 0;
    return ET_OK;
}

static void add_line(const uint8_t *at, uint16_t count, uint8_t format, uint32_t sums[3])
{
    if (format == ET_GREY) {
        uint32_t sum = 0;
        while (count--) {
            sum += *at++;
        }
        sums[0] += sum;
        return;
    }
    for (; count--; at += format == ET_RGB888 ? 3 : 2) {
        uint8_t red, green, blue;
        if (format == ET_RGB888) {
            red = at[0], green = at[1], blue = at[2];
        } else { /* a colour's high bits fill its low ones */
            const uint8_t high = at[format != ET_RGB565], low = at[format == ET_RGB565];
            red = (uint8_t)((high & 0xF8) | high >> 5);
            green = (uint8_t)(high << 5 | (low >> 3 & 0x1C) | (high >> 1 & 3));
            blue = (uint8_t)(low << 3 | (low >> 2 & 7));
        }
        sums[0] += red, sums[1] += green, sums[2] += blue;
    }
}

void et_camera_next(et_camera *camera, uint8_t pixel[3])
{
    if (!camera->boxes_left) {
        camera->box = camera->row += camera->box_rows * camera->stride;
        camera->box_rows = step(&camera->down);
        camera->boxes_left = camera->across.boxes;
    }
    const uint16_t length = step(&camera->across);
    const uint16_t columns = length ? length : 1, rows = camera->box_rows ? camera->box_rows : 1;
    const uint32_t area = (uint32_t)columns * rows;
    uint32_t sums[3] = {0, 0, 0};
    for (uint16_t row = 0; row < rows; row++) {
        add_line(camera->box + row * camera->stride, columns, camera->format, sums);
    }
    camera->box += (size_t)length * camera->pixel_bytes;
    camera->boxes_left--;
    for (uint8_t n = 0; n < 3; n++) {
        if (n && camera->format == ET_GREY) {
            pixel[n] = pixel[0];
        } else {
            pixel[n] = (uint8_t)(area == 1 ? sums[n] : (sums[n] + area / 2) / area);
        }
    }
    if (camera->channels == 1) {
        pixel[0] = (uint8_t)((77U * pixel[0] + 150U * pixel[1] + 29U * pixel[2] + 128U) >> 8);
    }
}
