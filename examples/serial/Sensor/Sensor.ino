// Prints what the Serial Plotter would show. It knows nothing of edgetrain.
#include <MadeUpSensor.h>

void setup() {
  Serial.begin(115200);
  Serial.println(F("Sample rate = 100 Hz"));
}

void loop() {
  float sample[3];
  readSensor(sample);
  Serial.print(F("x:"));
  Serial.print(sample[0], 3);
  Serial.print(F(",y:"));
  Serial.print(sample[1], 3);
  Serial.print(F(",z:"));
  Serial.println(sample[2], 3);
}
