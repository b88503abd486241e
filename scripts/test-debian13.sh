#!/bin/sh
# Runs the demo, the README's Uno commands and a learning Uno with the cross-compilers of Debian 13,
# on which today's Raspberry Pi OS is built. Needs Debian's apt sources. It installs nothing:
# everything goes into build/debian13. With arguments, it runs those with the compilers instead.
set -eu
cd "$(dirname "$0")/.."
here="$PWD/build/debian13"
root="$here/root"

if [ ! -e "$here/ready" ]; then
    echo "Unpacking Debian 13's compilers into build/debian13"
    rm -rf "$here"
    mkdir -p "$here/apt/lists/partial" "$here/apt/archives/partial" "$here/apt/parts" "$root"
    : >"$here/apt/status"
    # shellcheck disable=SC2016
    mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep -m1 '/debian/$')
    keys=/usr/share/keyrings/debian-archive-keyring.gpg
    echo "deb [signed-by=$keys] $mirror trixie main" >"$here/apt/sources.list"
    apt_13() {
        apt-get -qq -o Debug::NoLocking=1 -o APT::Sandbox::User="$(id -un)" \
            -o Dir::Etc::sourcelist="$here/apt/sources.list" -o Dir::Etc::sourceparts="$here/apt/parts" \
            -o Dir::State::lists="$here/apt/lists" -o Dir::State::status="$here/apt/status" \
            -o Dir::Cache="$here/apt" -o Dir::Cache::archives="$here/apt/archives" "$@"
    }
    apt_13 update
    apt_13 install --download-only --no-install-recommends patchelf gcc-avr avr-libc \
        gcc-arm-none-eabi libnewlib-arm-none-eabi
    for package in "$here"/apt/archives/*.deb; do dpkg-deb -x "$package" "$root"; done
    rm -r "$here/apt"

    # They need Debian 13's C library, and start one another, so each is pointed at its loader.
    loader=$(find "$root/usr/lib" -type f -name 'ld-linux*.so.*')
    libraries=$(dirname "$loader")
    patchelf() { "$loader" --library-path "$libraries" "$root/usr/bin/patchelf" "$@"; }
    find "$root/usr" -type f -perm -u+x \( -path "$root/*avr*" -o -path "$root/*arm-none-eabi*" \) |
        while read -r program; do
            if patchelf --print-interpreter "$program" >/dev/null 2>&1; then
                patchelf --force-rpath --set-rpath "$libraries" "$program"
                patchelf --set-interpreter "$loader" "$program"
            fi
        done
    # The package's installer would make these links.
    ln -sfn newlib "$root/usr/lib/arm-none-eabi/lib"
    ln -sfn ../../include/newlib "$root/usr/lib/arm-none-eabi/include"
    mkdir "$here/bin"
    ln -s "$root"/usr/bin/avr-* "$root"/usr/bin/arm-none-eabi-* "$here/bin"
    touch "$here/ready"
fi

export PATH="$here/bin:$PWD/.venv/bin:$PATH"
[ $# = 0 ] || exec "$@"

for compiler in avr-gcc arm-none-eabi-gcc; do
    "$compiler" --version | head -1
    if "$compiler" -M -include math.h -x c /dev/null | grep -E '(^| )/usr/'; then
        echo "$compiler reads this system's headers in place of Debian 13's." >&2
        exit 1
    fi
done
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
(
    cd "$work"
    edgetrain demo --board mps2-an386
    edgetrain train digits --board arduino-uno -o model.safetensors
    edgetrain verify model.safetensors digits --board arduino-uno --limit 100
    edgetrain export model.safetensors --format arduino -o model.zip
    edgetrain train digits --board arduino-uno --trainable last --method set -o learner.safetensors
    edgetrain footprint learner.safetensors --board arduino-uno
    edgetrain stream learner.safetensors digits --board arduino-uno --learn --epochs 1
)
CI=1 pytest -q tests/firmware_gen/test_stack.py
echo "Debian 13's compilers build firmware that agrees with Python, in the stack that is kept."
