#!/bin/sh
# Runs the kernel tests and trains the digits on an emulated Cortex-A72, a Pi 4's processor.
# Needs Debian, Ubuntu with arm64 sources, or Raspberry Pi OS. Everything goes into build/arm.
set -eu
cd "$(dirname "$0")/.."
arm="$PWD/build/arm"

if [ ! -e "$arm/ready" ] || [ -n "$(find pyproject.toml -newer "$arm/ready")" ]; then
    echo "Unpacking an arm64 Python and edgetrain's dependencies into build/arm"
    rm -rf "$arm"
    mkdir -p "$arm/apt/lists/partial" "$arm/apt/archives/partial" "$arm/root"
    : >"$arm/apt/status"
    apt_arm() {
        apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Debug::NoLocking=1 \
            -o APT::Sandbox::User="$(id -un)" -o Dir::State::lists="$arm/apt/lists" \
            -o Dir::State::status="$arm/apt/status" -o Dir::Cache="$arm/apt" \
            -o Dir::Cache::archives="$arm/apt/archives" "$@"
    }
    apt_arm update
    apt_arm install --download-only --no-install-recommends python3 libstdc++6
    for package in "$arm"/apt/archives/*.deb; do dpkg-deb -x "$package" "$arm/root"; done
    [ -e "$arm/root/lib" ] || ln -s usr/lib "$arm/root/lib"
    version=$(readlink "$arm/root/usr/bin/python3" | sed 's/python//')
    .venv/bin/pip install --quiet --disable-pip-version-check --target "$arm/site" \
        --only-binary :all: --python-version "$version" --platform manylinux2014_aarch64 \
        --platform manylinux_2_27_aarch64 --platform manylinux_2_28_aarch64 . pytest hypothesis
    touch "$arm/ready"
fi

# firmware_gen finds its boards only when installed. The kernels stay in the checkout, and cached.
.venv/bin/pip install --quiet --disable-pip-version-check --target "$arm/site" --no-deps --upgrade .
rm -r "$arm/site/edgetrain"

cat >"$arm/python" <<END
#!/bin/sh
export PYTHONHOME="$arm/root/usr" PYTHONPATH="$arm/site:$PWD" OPENBLAS_NUM_THREADS=1
exec qemu-aarch64 -cpu cortex-a72 -L "$arm/root" "$arm/root/usr/bin/python3" -P "\$@"
END
chmod +x "$arm/python"

# The emulated system shows this machine's /proc/cpuinfo, so numba is told what it runs on.
on_arm() {
    NUMBA_CPU_NAME=cortex-a72 NUMBA_CPU_FEATURES=+neon,+fp-armv8 NUMBA_CACHE_DIR="$arm/cache" \
        "$arm/python" "$@"
}
on_arm -m pytest -q -p no:cacheprovider tests/training/test_vectors.py \
    tests/sparse/test_gradients.py tests/sparse/test_rewiring.py tests/onn/test_network.py
on_here() { .venv/bin/python "$@"; }

for maker in arm here; do
    "on_$maker" -m edgetrain train digits --flash 4KiB --method set -o "$arm/$maker.safetensors"
    for runner in arm here; do
        "on_$runner" -m edgetrain predict "$arm/$maker.safetensors" digits -o "$arm/$runner.csv"
    done
    cmp "$arm/arm.csv" "$arm/here.csv"
done
echo "A model made on either processor gives the same outputs on both."
