// Learns from a button, with no computer attached. Wire each button from its pin to ground.
// Hold the first button to teach the target that the knob gives. The prediction dims an LED.
// What was learnt is saved when the button is let go. To forget it, hold the first at power-up.
#include <one.h>

// The pins. Change the row of your board to suit your wiring.
#if defined(CONFIG_IDF_TARGET_ESP32)  // whose pins 6 to 11 are its flash
static const uint8_t BUTTON_PINS[] = {4}, SENSOR_PINS[] = {32, 33, 34, 35, 36};
static const uint8_t KNOB_PIN = 39, DIMMED_PIN = 25;
#elif defined(ESP32)  // an S3 or a C3
static const uint8_t BUTTON_PINS[] = {5}, SENSOR_PINS[] = {1, 3};
static const uint8_t KNOB_PIN = 4, DIMMED_PIN = 7;
#elif defined(ESP8266)  // which has one analogue input
static const uint8_t BUTTON_PINS[] = {4}, SENSOR_PINS[] = {A0};
static const uint8_t KNOB_PIN = A0, DIMMED_PIN = 14;
#elif defined(ARDUINO_ARCH_RP2040)  // a Pico
static const uint8_t BUTTON_PINS[] = {2}, SENSOR_PINS[] = {A0, A1};
static const uint8_t KNOB_PIN = A2, DIMMED_PIN = 9;
#elif defined(ARDUINO_NRF52_ADAFRUIT)  // a XIAO, whose pins 0 to 5 are A0 to A5
static const uint8_t BUTTON_PINS[] = {6}, SENSOR_PINS[] = {A0, A1, A2, A3, A4};
static const uint8_t KNOB_PIN = A5, DIMMED_PIN = 9;
#else  // an Uno, a Mega or a Nano
static const uint8_t BUTTON_PINS[] = {2}, SENSOR_PINS[] = {A0, A1, A2, A3, A4};
static const uint8_t KNOB_PIN = A5, DIMMED_PIN = 9;
#endif
#ifdef LED_BUILTIN
static const uint8_t SIGNAL_PIN = LED_BUILTIN;
#else
static const uint8_t SIGNAL_PIN = 2;  // the LED of many ESP32 boards
#endif

static const int BUTTONS = sizeof BUTTON_PINS, NO_BUTTON = -1;
static const unsigned long PERIOD_MICROS = 50000;

// Read your own sensors here, in the units of the training data.
static float readSensor(size_t channel) {
  return analogRead(SENSOR_PINS[channel % sizeof SENSOR_PINS]);
}

static int heldButton() {
  for (int button = 0; button < BUTTONS; button++) {
    if (digitalRead(BUTTON_PINS[button]) == LOW) return button;
  }
  return NO_BUTTON;
}

// Five flashes mean that it failed: 'edgetrain footprint --board' says whether the state fits.
static void save() {
  et_storage storage;
  et_board_storage(&storage);
  if (one_save(&storage) == ET_OK) return;
  for (int n = 0; n < 10; n++) {
    digitalWrite(SIGNAL_PIN, n % 2 ? LOW : HIGH);
    delay(100);
  }
}

void setup() {
  pinMode(SIGNAL_PIN, OUTPUT);
  for (int button = 0; button < BUTTONS; button++) pinMode(BUTTON_PINS[button], INPUT_PULLUP);
  delay(10);
  if (heldButton() == 0) {
    save();  // the model starts as it was exported
    while (heldButton() != NO_BUTTON) delay(50);
  }
  et_storage storage;
  et_board_storage(&storage);
  one_load(&storage);
}

// Returns what one_predict would.
static int sense(float *output) {
  for (size_t n = 0; n < ONE_INPUTS; n++) one_set_input(n, readSensor(n));
  const int result = one_run();
  one_get_outputs(output);
  return result;
}

void loop() {
  static bool unsaved = false;
  const unsigned long started = micros();
  const int button = heldButton();
  float output[ONE_OUTPUTS];
  const int result = sense(output);

  if (result >= 0) {
    analogWrite(DIMMED_PIN, constrain(output[0] / 4, 0, 255));
    output[0] = analogRead(KNOB_PIN);  // any other targets stay as predicted
    if (button != NO_BUTTON) unsaved |= one_teach(0, output) >= 0;
  }
  if (button == NO_BUTTON && unsaved) {
    save();
    unsaved = false;
  }
  while (micros() - started < PERIOD_MICROS) yield();
}
