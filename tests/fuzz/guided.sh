#!/usr/bin/env bash
# Coverage-guided fuzzing, with the compiled code under AddressSanitizer.
#
#     tests/fuzz/guided.sh [--jobs N] [SECONDS_EACH] [TARGET ...]
#
# Needs Debian's clang-14 and libclang-rt-14-dev. The environment, the sanitized build, the corpus
# and any findings stay in the folder that TICKWIRE_FUZZ_DIR names, or else in build/fuzz.
set -euo pipefail
jobs=2
if [ "${1:-}" = --jobs ]; then
    jobs=$2
    shift 2
fi
seconds=${1:-300}
root=$(realpath "$(dirname "$0")/../..")
work=$(realpath -m "${TICKWIRE_FUZZ_DIR:-$root/build/fuzz}")
python=$work/venv/bin/python
cd "$root"
unset PYTHONPATH
export CC=clang-14 CLANG_BIN=clang-14 OPENBLAS_NUM_THREADS=1

# The packages come from pyproject.toml, and are installed again only when that list changes.
mkdir -p "$work"
[ -x "$python" ] || python3 -m venv "$work/venv"
"$python" - >"$work/requirements.txt" <<'PYTHON'
import tomllib

with open("pyproject.toml", "rb") as file:
    project = tomllib.load(file)["project"]
wanted = ["atheris==3.0.0", *project["dependencies"]]
for extra, packages in project["optional-dependencies"].items():
    wanted += [] if extra == "dev" else packages
print(*(each for each in wanted if not each.startswith("tickwire")), sep="\n")
PYTHON
if ! cmp -s "$work/requirements.txt" "$work/venv/ready"; then
    LIBFUZZER_LIB=$($CC -print-file-name="libclang_rt.fuzzer_no_main-$(uname -m).a") \
        "$python" -m pip install --quiet -r "$work/requirements.txt"
    cp "$work/requirements.txt" "$work/venv/ready"
fi

# The copy has the files that are not committed yet too, and leaves out those that are deleted.
rm -rf "$work/tree"
mkdir "$work/tree"
git ls-files -z --cached --others --exclude-standard src tests setup.py pyproject.toml README.md |
    while IFS= read -r -d '' file; do [ ! -e "$file" ] || printf '%s\0' "$file"; done |
    xargs -0 cp --parents -t "$work/tree"
cd "$work/tree"
CFLAGS="-fsanitize=address,fuzzer-no-link -fwrapv" LDSHARED="$CC -shared" \
    TICKWIRE_BUILD_CACHE=$work/compiled \
    "$python" setup.py --quiet build_ext --inplace >"$work/build.log" 2>&1 &&
    nm -D src/tickwire/codec/entropy.*.so | grep __asan_report >/dev/null ||
    { echo "the sanitized build failed; see $work/build.log"; exit 1; }

export PYTHONPATH=$PWD/src:$PWD/tests:$PWD/tests/helpers
runtime=$("$python" -c "import atheris; print(atheris.path())")/asan_with_fuzzer.so

# Python's own allocator would hide small objects from the sanitizer.
LD_PRELOAD=$runtime PYTHONMALLOC=malloc ASAN_OPTIONS=detect_leaks=0:quarantine_size_mb=64 \
    "$python" -m fuzz.guided "$work" "$jobs" "$seconds" "${@:2}" 2>"$work/start.log" ||
    { grep -v "^INFO: Instrumenting" "$work/start.log"; exit 1; }
