#!/usr/bin/env bash
# Coverage-guided fuzzing, with the compiled code under AddressSanitizer.
#
#     tests/fuzz/guided.sh [SECONDS_EACH] [TARGET ...]
#
# Needs Debian's clang-14 and libclang-rt-14-dev. The corpus and any findings stay in build/fuzz.
set -euo pipefail
cd "$(dirname "$0")/../.."
seconds=${1:-300}
work=$PWD/build/fuzz
python=$work/venv/bin/python
export CC=clang-14 CLANG_BIN=clang-14

mkdir -p "$work/tree"
if [ ! -e "$work/venv/ready" ]; then
    python3 -m venv "$work/venv"
    LIBFUZZER_LIB=$($CC -print-file-name="libclang_rt.fuzzer_no_main-$(uname -m).a") \
        "$python" -m pip install --quiet atheris==3.0.0 "setuptools>=77" "Cython~=3.3.0" \
        numpy cryptography filelock psutil typer rich watchfiles websockets
    touch "$work/venv/ready"
fi

rm -rf "$work/tree/src"
git ls-files -z src setup.py pyproject.toml README.md | xargs -0 cp --parents -t "$work/tree"
(
    cd "$work/tree"
    CFLAGS="-fsanitize=address,fuzzer-no-link -fwrapv" LDSHARED="$CC -shared" \
        "$python" setup.py --quiet build_ext --inplace >"$work/build.log" 2>&1
)
export PYTHONPATH=$work/tree/src:$PWD/tests:$PWD/tests/helpers
nm -D "$work"/tree/src/tickwire/codec/entropy.*.so | grep __asan_report >/dev/null ||
    { echo "the sanitized build failed; see $work/build.log"; exit 1; }

runtime=$("$python" -c "import atheris; print(atheris.path())")/asan_with_fuzzer.so
targets=${*:2}
failed=
for target in ${targets:-$(sed -n 's/^    "\([a-z-]*\)": .*/\1/p' tests/fuzz/targets.py)}; do
    # Python's own allocator would hide small objects from the sanitizer.
    LD_PRELOAD=$runtime PYTHONMALLOC=malloc ASAN_OPTIONS=detect_leaks=0:quarantine_size_mb=64 \
        "$python" -m fuzz.guided "$target" "$work/corpus/$target" -max_total_time="$seconds" \
        -max_len=1400 -timeout=60 -rss_limit_mb=4096 -artifact_prefix="$work/$target-" \
        >"$work/$target.log" 2>&1 || failed+=" $target"
    echo "$target: $(grep -E 'DONE|ERROR' "$work/$target.log" | tail -1)"
done
[ -z "$failed" ] || { echo "failed:$failed; see the logs in $work"; exit 1; }
