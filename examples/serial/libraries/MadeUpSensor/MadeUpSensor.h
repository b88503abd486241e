// Stands in for an accelerometer. It lies still until it is sent an 's' for shake.
#include <Arduino.h>

// Waits for the next of 100 samples a second.
inline void readSensor(float sample[3]) {
  static unsigned long count = 0;
  static bool isShaken = false;
  while (millis() < 10 * count) {}
  if (Serial.read() == 's') isShaken = true;
  const float swing = isShaken ? sin(0.4 * count) : 0;
  sample[0] = swing + random(-20, 20) / 1000.0;
  sample[1] = swing / 3 + random(-20, 20) / 1000.0;
  sample[2] = 1 + random(-20, 20) / 1000.0;
  count++;
}
