// Send 6 numbers, split by commas, at 115200 baud. The sketch answers with the prediction.
// To use a sensor, pass its readings to one_set_input() instead.
#include <one.h>
#if defined(ARDUINO_NRF52_ADAFRUIT) && defined(USE_TINYUSB)
#include <Adafruit_TinyUSB.h>  // this core links Serial only if it is included
#endif

static size_t received = 0;

void setup() {
  Serial.begin(115200);
  while (!Serial) yield();  // on native USB, until the computer has opened the port
  Serial.println(F("ready"));
}

// Takes what has arrived, and tells whether that completed a number.
static bool readNumber(float &value) {
  static char text[32];
  static size_t length = 0;
  while (Serial.available()) {
    const char next = Serial.read();
    if (next != ',' && !isspace(next)) {
      if (length < sizeof text - 1) text[length++] = next;
    } else if (length) {
      text[length] = 0;
      length = 0;
      value = atof(text);
      return true;
    }
  }
  return false;
}

void loop() {
  static bool valid = true;
  float value;
  if (!readNumber(value)) return;
  valid &= one_set_input(received, value) == ET_OK;
  if (++received < ONE_INPUTS) return;

  if (valid) {
    float output[ONE_OUTPUTS];
    one_run();
    one_get_outputs(output);
    for (float prediction : output) {
      Serial.print(prediction, 4);
      Serial.print(' ');
    }
    Serial.println();
  } else {
    Serial.println(F("a value was not finite"));
  }
  received = 0;
  valid = true;
}
