// Written by edgetrain: the firmware that answers `verify` and `stream` over Serial.
extern "C" int serve_host(void);

void setup() {
  serve_host();  // never returns
}

void loop() {
}
