#!/bin/sh
# Runs uv with the package index that pip is set to use.
set -eu
bin="$(dirname "$0")/../.venv/bin"
if index=${PIP_INDEX_URL:-$("$bin/pip" config get global.index-url 2>/dev/null)}; then
    export UV_DEFAULT_INDEX="${UV_DEFAULT_INDEX:-$index}"
fi
exec "$bin/uv" --system-certs "$@"
