#!/bin/sh
# Builds the sketch NAME into build/NAME.ino.hex for an Uno, with Debian's arduino-builder.
set -eu
mkdir -p build
arduino-builder -fqbn arduino:avr:uno -libraries libraries -build-path "$PWD/build" \
    -hardware /usr/share/arduino/hardware -hardware /usr/share/arduino-builder -tools /usr/bin \
    -prefs compiler.cpp.extra_flags=-DDECIMAL_DIG=__DECIMAL_DIG__ "$1/$1.ino" >&2
