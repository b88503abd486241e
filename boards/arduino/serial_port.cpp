// The functions of port.h on any Arduino core.
#include <Arduino.h>
#if defined(ARDUINO_NRF52_ADAFRUIT) && defined(USE_TINYUSB)
#include <Adafruit_TinyUSB.h>  // this core links Serial only if it is included
#endif

extern "C" {
#include "port.h"
}

#ifndef F_CPU
#define F_CPU SystemCoreClock
#endif

// On native USB each write may be a packet of its own, so bytes are gathered first.
#if defined(__AVR__) && !defined(USBCON)
static uint8_t unsent[1];
#else
static uint8_t unsent[63];
#endif
static uint8_t unsent_count;

static void send_gathered() {
  Serial.write(unsent, unsent_count);
  unsent_count = 0;
}

void port_init() {
  Serial.begin(115200);
}

uint8_t port_read() {
  if (unsent_count) send_gathered();
  while (Serial.available() <= 0) yield();  // which feeds watchdogs, and runs some cores' USB
  return Serial.read();
}

void port_write(uint8_t byte) {
  unsent[unsent_count++] = byte;
  if (unsent_count == sizeof unsent) send_gathered();
}

uint32_t port_ticks() {
#if defined(ESP32) || defined(ESP8266)
  return ESP.getCycleCount();
#else
  return micros() * (F_CPU / 1000000);
#endif
}

#ifdef __AVR__
extern char __heap_start;

uint8_t port_interrupt_stack() {
  return 20;  // Serial's handler, which saves the most registers
}

uintptr_t port_stack_top() {
  return RAMEND + 1;
}

uintptr_t port_stack_limit() {
  return (uintptr_t)&__heap_start;
}
#endif
