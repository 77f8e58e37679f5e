# What the stages of .ci/run install. Sourced from the repository's root.

export PIP_CONSTRAINT="$PWD/.ci/constraints.txt" OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
export UV_CONSTRAINT="$PIP_CONSTRAINT" UV_HTTP_TIMEOUT=180 UV="$PWD/.envs/uv/bin/uv"
TORCH_VERSION=2.14.1

has() { command -v "$1" >/dev/null; }

need_uv() {  # With pip, installing takes a third of the whole run.
    [ -x "$UV" ] || { python3 -m venv .envs/uv && .envs/uv/bin/pip install -q uv; }
}

pip_environment() {  # NAME EXTRAS
    "$UV" venv -q --allow-existing --python python3 ".envs/$1"
    "$UV" pip install -q --python ".envs/$1/bin/python" -e ".$2"
}

conda_environment() {  # NAME PACKAGE...
    [ -x ".envs/$1/bin/python" ] || micromamba create -q -y -p "$PWD/.envs/$1" -c conda-forge "${@:2}" >&2
}

torch_environment() {
    if has micromamba; then  # Its CPU build is a fraction of the size of the default one.
        conda_environment torch python=3.13 "pytorch-cpu=$TORCH_VERSION" numpy
    else
        python3 -m venv .envs/torch
        "$UV" pip install -q --python .envs/torch/bin/python "torch==$TORCH_VERSION"
    fi
    "$UV" pip install -q --python .envs/torch/bin/python -e . huggingface_hub keras
}

python_for() {  # VERSION: prints an interpreter's path
    if "python$1" -c "" 2>/dev/null; then
        command -v "python$1"
    elif has micromamba; then
        conda_environment "python$1" "python=$1"
        echo "$PWD/.envs/python$1/bin/python"
    else
        echo "CI needs python$1 or micromamba on PATH" >&2
        return 1
    fi
}

apt_install() {
    { apt-get update -qq && apt-get install -qq -y --no-install-recommends "$@"; } >/dev/null
}

need_browser() { has chromium || apt_install chromium; }

need_clang() { has clang || apt_install clang; }

need_rust_tools() {
    { cargo fmt --version && cargo clippy --version; } >/dev/null || rustup component add rustfmt clippy
    # The crate would otherwise compile OpenSSL, which takes longer than all the rest.
    pkg-config --exists openssl || apt_install pkg-config libssl-dev
    export OPENSSL_NO_VENDOR=1
}
