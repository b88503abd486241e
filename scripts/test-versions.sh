#!/bin/sh
# Runs a few tests with the oldest version of every dependency that pyproject.toml admits, and with
# the newest. Each set gets an environment that is thrown away. Arguments go to pytest.
set -eu
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# numba's insides first, and then a test for each of the other libraries.
tests="tests/training/test_vectors.py tests/sparse/test_gradients.py
    tests/sparse/test_limits.py::test_training_and_rewiring_allocate_nothing
    tests/onn/test_network.py::test_self_onn
    tests/formats/test_released.py tests/formats/test_wire.py
    tests/data/test_styles.py tests/data/test_arrays.py tests/data/test_awkward_files.py
    tests/interop/test_onnx_export.py
    tests/interop/test_estimators.py::test_a_grid_search_over_a_pipeline
    tests/sweep/test_sweep.py::test_the_front_holds_the_best_trial_that_fits_each_size
    tests/sweep/test_sweep.py::test_a_cluster_that_loses_a_worker_gives_the_same_models
    tests/e2e/test_wheel.py::test_the_demo"

for resolution in lowest-direct highest; do
    environment="$work/$resolution"
    install() { scripts/uv.sh pip install --quiet --python "$environment" "$@"; }
    scripts/uv.sh venv --quiet --python .venv "$environment"
    install --resolution "$resolution" --editable ".[sklearn,dask]"
    scripts/uv.sh pip freeze --quiet --python "$environment" --exclude-editable >"$work/versions"
    install --constraints "$work/versions" cobs hypothesis onnxruntime openpyxl pytest
    echo "Versions ($resolution): $(tr '\n' ' ' <"$work/versions")"
    # shellcheck disable=SC2086
    NUMBA_CACHE_DIR="$environment/kernels" "$environment/bin/pytest" -q -p no:cacheprovider \
        -m "not heavy" $tests "$@"
done
