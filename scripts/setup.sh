#!/bin/sh
# Installs what a make target needs and lacks. The argument is demo, test, all, arm or bench.
set -eu
cd "$(dirname "$0")/.."

packages="python3-venv make gcc libc6-dev gcc-arm-none-eabi libnewlib-arm-none-eabi qemu-system-arm"
target="."
if [ "$1" = test ] || [ "$1" = all ] || [ "$1" = bench ]; then
    packages="$packages g++ git procps cmake openocd"
    command -v npm >/dev/null || packages="$packages nodejs npm"
    packages="$packages gcc-riscv64-unknown-elf picolibc-riscv64-unknown-elf qemu-system-misc"
    packages="$packages gcc-avr avr-libc libsimavr-dev avrdude"
    packages="$packages arduino-builder arduino-core-avr"
    target=".[dev]"
fi
case "$1" in
arm) packages="$packages qemu-user" ;;
bench) packages="$packages dataset-fashion-mnist" target=".[dev,bench]" ;;
esac

if [ "$(getconf LONG_BIT)" != 64 ]; then
    echo "edgetrain needs a 64-bit system, as numba does: install 64-bit Raspberry Pi OS." >&2
    exit 1
fi

if command -v apt-get >/dev/null; then
    missing=""
    for package in $packages; do
        dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q "ok installed" ||
            missing="$missing $package"
    done
    if [ -n "$missing" ]; then
        echo "Installing these system packages with apt-get:$missing"
        sudo=""
        [ "$(id -u)" = 0 ] || sudo=sudo
        $sudo apt-get update -qq
        # shellcheck disable=SC2086
        $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
    fi
else
    echo "No apt-get here. Install your system's counterparts of: $packages"
fi

stamp=".venv/ready-for-$1"
if [ ! -e "$stamp" ] || [ -n "$(find pyproject.toml -newer "$stamp")" ]; then
    echo "Installing edgetrain and its Python dependencies into .venv"
    python3 -m venv .venv
    .venv/bin/pip install --quiet --disable-pip-version-check --editable "$target"
    touch "$stamp"
fi

if [ "$target" != . ] && [ ! -d .venv/node_modules/rp2040js ]; then
    echo "Installing the Pico's emulator, rp2040js, into .venv"
    npm install --silent --no-audit --no-fund --prefix .venv rp2040js@1.4
fi
