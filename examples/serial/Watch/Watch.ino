// Runs the model on the sensor, and reports to `edgetrain monitor`.
#include <MadeUpSensor.h>
#include <moves.h>
#include <et_bridge.h>

static et_sender host = {[](uint8_t byte) { Serial.write(byte); }, 0};

void setup() {
  Serial.begin(115200);
  et_send_identity(&host, "arduino-uno", MOVES_HASH);
}

void loop() {
  float sample[MOVES_CHANNELS], scores[MOVES_OUTPUTS];
  readSensor(sample);
  et_send_sample(&host, sample, MOVES_CHANNELS);

  const unsigned long start = micros();
  const int move = moves_push(sample, scores);
  const unsigned long latency = micros() - start;
  if (move >= 0) {
    et_send_prediction(&host, move, scores, MOVES_OUTPUTS);
    et_send_metric(&host, "latency_us", latency);
    Serial.println(moves_label(move));  // ordinary text may go between reports
  }
}
