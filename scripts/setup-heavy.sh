#!/bin/sh
# Fetches the large tools that only `make test-all` uses. Needs Debian's apt sources and micromamba.
# They go into $EDGETRAIN_HEAVY, or else build/heavy, where tests/heavy_tools.py finds them.
# Arguments choose among: arduino pico xtensa micropython renode wine.
set -eu
cd "$(dirname "$0")/.."
heavy="${EDGETRAIN_HEAVY:-$PWD/build/heavy}"
mkdir -p "$heavy/bin"

install() {
    sudo=""
    [ "$(id -u)" = 0 ] || sudo=sudo
    dpkg -s "$@" >/dev/null 2>&1 ||
        $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
}

# unpack SUITE FOLDER PACKAGE...: takes packages of a later Debian, without installing them.
unpack() (
    suite=$1 into=$2 apt=$(mktemp -d)
    shift 2
    trap 'rm -rf "$apt"' EXIT
    mkdir -p "$apt/lists/partial" "$apt/parts" "$into"
    : >"$apt/status"
    # shellcheck disable=SC2016
    mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep -m1 '/debian/$')
    keys=/usr/share/keyrings/debian-archive-keyring.gpg
    echo "deb [signed-by=$keys] $mirror $suite main" >"$apt/sources.list"
    cd "$apt"
    for action in update "download $*"; do
        # shellcheck disable=SC2086
        apt-get -qq -o Debug::NoLocking=1 -o APT::Sandbox::User="$(id -un)" \
            -o Dir::Etc::sourcelist="$apt/sources.list" -o Dir::Etc::sourceparts="$apt/parts" \
            -o Dir::State::lists="$apt/lists" -o Dir::State::status="$apt/status" \
            -o Dir::Cache="$apt" $action
    done
    for package in ./*.deb; do dpkg-deb -x "$package" "$into"; done
)

conda() {
    command -v micromamba >/dev/null || {
        echo "micromamba is not installed; see mamba.readthedocs.io" >&2
        exit 1
    }
    micromamba create --quiet --yes --channel conda-forge --prefix "$@"
}

# wrap NAME: a program in $heavy/bin, whose lines come from standard input.
wrap() {
    { echo '#!/bin/sh' && cat; } >"$heavy/bin/$1"
    chmod +x "$heavy/bin/$1"
}

# With Debian's AVR core, and empty lists of packages, so that it downloads nothing.
get_arduino() {
    unpack forky "$1" arduino-cli
    mkdir -p "$1/data" "$1/user/hardware"
    echo '{"packages": []}' >"$1/data/package_index.json"
    echo '{"libraries": []}' >"$1/data/library_index.json"
    cp -rL /usr/share/arduino/hardware/arduino "$1/user/hardware"
    cat >"$1/user/hardware/arduino/avr/platform.local.txt" <<END
tools.ctags.cmd.path=/usr/bin/arduino-ctags
runtime.tools.avrdude.path=/
END
    wrap arduino-cli <<END
export ARDUINO_DIRECTORIES_DATA="$1/data" ARDUINO_DIRECTORIES_USER="$1/user"
export ARDUINO_BUILD_CACHE_PATH="$1/cache" ARDUINO_UPDATER_ENABLE_NOTIFICATION=false
exec "$1/usr/bin/arduino-cli" "\$@"
END
}

get_pico() {
    install libstdc++-arm-none-eabi-newlib
    unpack trixie "$1" pico-sdk-source tinyusb-source
}

get_xtensa() {
    install gcc-xtensa-lx106 picolibc-xtensa-lx106-elf
    mkdir "$1"
}

get_micropython() {
    conda "$1" micropython
    ln -sf "$1/bin/micropython" "$1/bin/mpy-cross" "$heavy/bin"
}

get_renode() {
    conda "$1" renode-cli
    wrap renode <<END
export CONDA_PREFIX="$1" DOTNET_ROOT="$1/lib/dotnet" DOTNET_LTTNG=0 DOTNET_CLI_TELEMETRY_OPTOUT=1
exec "$1/bin/renode" "\$@"
END
}

get_wine() {
    install wine wine64
    conda "$1/python" --platform win-64 python=3.11
    # pip reads markers for the system that it runs on. Later safetensors need a newer Wine.
    .venv/bin/python - >"$1/requirements.txt" <<'END'
import tomllib
with open("pyproject.toml", "rb") as file:
    needed = [line.partition(";")[0] for line in tomllib.load(file)["project"]["dependencies"]]
print(*needed, "colorama", "safetensors==0.4.1", sep="\n")
END
    .venv/bin/pip install --quiet --disable-pip-version-check --no-compile --target "$1/site" \
        --only-binary :all: --python-version 3.11 --platform win_amd64 -r "$1/requirements.txt"
    wrap windows-python <<END
export WINEPREFIX="$1/prefix" WINEDEBUG=-all WINEDLLOVERRIDES="ucrtbase=n;mscoree=;mshtml="
export WINEPATH="Z:$1/python;Z:$1/python/Library/bin" PYTHONPATH="\$PYTHONPATH;Z:$1/site"
exec wine "$1/python/python.exe" "\$@"
END
}

[ $# != 0 ] || set -- arduino pico xtensa micropython renode wine
for tool in "$@"; do
    if [ ! -e "$heavy/$tool/ready" ]; then
        echo "Fetching $tool into $heavy"
        rm -rf "${heavy:?}/$tool"
        "get_$tool" "$heavy/$tool"
        touch "$heavy/$tool/ready"
    fi
done
