// Learns from a button, with no computer attached. Wire each button from its pin to ground.
// Hold the first button to teach the first class, the second for the second, and so on.
// The LED is lit while any class but the first is seen.
// What was learnt is saved when the button is let go. To forget it, hold the first at power-up.
#include <two.h>

// The pins. Change the row of your board to suit your wiring.
#if defined(CONFIG_IDF_TARGET_ESP32)  // whose pins 6 to 11 are its flash
static const uint8_t BUTTON_PINS[] = {4, 13, 14}, SENSOR_PINS[] = {32, 33, 34, 35, 36};
#elif defined(ESP32)  // an S3 or a C3
static const uint8_t BUTTON_PINS[] = {5, 6, 7}, SENSOR_PINS[] = {1, 3};
#elif defined(ESP8266)  // which has one analogue input
static const uint8_t BUTTON_PINS[] = {4, 5, 12}, SENSOR_PINS[] = {A0};
#elif defined(ARDUINO_ARCH_RP2040)  // a Pico
static const uint8_t BUTTON_PINS[] = {2, 3, 4}, SENSOR_PINS[] = {A0, A1};
#elif defined(ARDUINO_NRF52_ADAFRUIT)  // a XIAO, whose pins 0 to 5 are A0 to A5
static const uint8_t BUTTON_PINS[] = {6, 7, 8}, SENSOR_PINS[] = {A0, A1, A2, A3, A4};
#else  // an Uno, a Mega or a Nano
static const uint8_t BUTTON_PINS[] = {2, 3, 4}, SENSOR_PINS[] = {A0, A1, A2, A3, A4};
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
  if (two_save(&storage) == ET_OK) return;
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
  two_load(&storage);
}

// Returns what two_predict would, or ET_WAITING.
static int sense(float *output) {
  float sample[TWO_CHANNELS];
  for (size_t n = 0; n < TWO_CHANNELS; n++) sample[n] = readSensor(n);
  return two_push(sample, output);
}

void loop() {
  static bool unsaved = false;
  const unsigned long started = micros();
  const int button = heldButton();
  float output[TWO_OUTPUTS];
  const int result = sense(output);

  if (result >= 0) {
    digitalWrite(SIGNAL_PIN, result > 0 ? HIGH : LOW);
    if (button != NO_BUTTON) unsaved |= two_teach(button, NULL) >= 0;
  }
  if (button == NO_BUTTON && unsaved) {
    save();
    unsaved = false;
    two_reset();  // samples were missed meanwhile
  }
  while (micros() - started < PERIOD_MICROS) yield();
}
