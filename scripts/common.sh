# shellcheck shell=bash
# What the scripts share. Sourcing it sets $root, the checkout, and $build: $PAWL_BUILD, or else build/.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=$(realpath -m "${PAWL_BUILD:-$root/build}")
failed_stages=()

die() {
    echo "${0##*/}: $*" >&2
    exit 1
}

# Whether something from the last column of packages.txt is on this machine.
is_present() {
    local module modules
    case $1 in
    /*) [[ -e $1 ]] ;;
    clang:*) [[ $(find -L "$(clang -print-resource-dir)" -name "${1#clang:}*") ]] 2>/dev/null ;;
    pc:*)
        IFS=, read -ra modules <<<"${1#pc:}"
        for module in "${modules[@]}"; do
            pkg-config --exists "$module" 2>/dev/null && return
        done
        return 1
        ;;
    *) command -v "$1" >/dev/null ;;
    esac
}

# install_packages PURPOSE...: installs what packages.txt lists for these purposes and the machine lacks.
install_packages() {
    local purpose package sign missing=() sudo=()
    while read -r purpose package sign; do
        if [[ " $* " == *" $purpose "* ]] && ! is_present "$sign"; then
            missing+=("$package")
        fi
    done < <(grep '^[a-z]' "$root/scripts/packages.txt")
    ((${#missing[@]})) || return 0

    is_present apt-get || die "there is no apt-get; install your system's equivalents of: ${missing[*]}"
    if ((EUID != 0)); then
        is_present sudo || die "there is no sudo; as root, run: apt-get install ${missing[*]}"
        sudo=(sudo)
    fi
    echo "Installing with ${sudo[*]:+sudo }apt-get: ${missing[*]}"
    local apt=("${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120)
    # One unreachable source fails the update, though the packages may all come from another.
    "${apt[@]}" update || true
    "${apt[@]}" install --no-install-recommends --no-remove "${missing[@]}" >/dev/null ||
        die "apt-get could not install: ${missing[*]}"
}

# install_node_packages FOLDER: makes the folder's node_modules match its lockfile.
install_node_packages() {
    local installed=$1/node_modules/.installed-lock.json
    cmp -s "$1/package-lock.json" "$installed" && return
    echo "Installing with npm: what ${1#"$root"/}/package.json lists"
    npm ci --prefix "$1" --ignore-scripts --no-audit --no-fund --loglevel=error &&
        cp "$1/package-lock.json" "$installed"
}

# use_build address|thread: moves $build to the folder for that sanitizer, and sets $build_options for it.
# The first also has UBSan, and counts coverage so that libFuzzer can use the same objects. The second is not
# optimised, since building it takes longer than its tests do.
use_build() {
    local kind
    build=$(realpath -m "$build-$1")
    build_options=(-DCMAKE_C_COMPILER=clang -DCMAKE_CXX_COMPILER=clang++ -DCMAKE_BUILD_TYPE=None)
    for kind in EXE SHARED MODULE; do
        build_options+=("-DCMAKE_${kind}_LINKER_FLAGS=-fuse-ld=lld")
    done
    if [[ $1 == address ]]; then
        build_options+=("-DPAWL_SANITIZE=address,undefined"
            "-DCMAKE_C_FLAGS=-O1 -g1 -fsanitize-coverage=inline-8bit-counters,pc-table")
    else
        build_options+=(-DPAWL_SANITIZE=thread -DCMAKE_C_FLAGS=-g1)
    fi
}

# A sanitizer would otherwise exit with 1, which passes for a run that was meant to fail.
set_sanitizer_options() {
    export ASAN_OPTIONS=exitcode=99:${ASAN_OPTIONS:-}
    export UBSAN_OPTIONS=exitcode=99:print_stacktrace=1:${UBSAN_OPTIONS:-}
    export TSAN_OPTIONS=exitcode=99:atexit_sleep_ms=0:log_path=\"$build/tsan.log\":${TSAN_OPTIONS:-}
}

# configure CMAKE_OPTION...
configure() {
    local generator=()
    [[ -e $build/CMakeCache.txt ]] || generator=(-G Ninja)
    cmake -S "$root" -B "$build" "${generator[@]}" --log-level=WARNING "$@" >/dev/null
}

# compile TARGET... Progress is for terminals: a log gets the compiler's messages alone.
compile() {
    local command=(cmake --build "$build" --parallel "$(nproc)" --target "$@")
    echo "Building in $build"
    if [[ -t 1 ]]; then
        "${command[@]}"
    else
        "${command[@]}" | sed '/^\[[0-9 /%]*\] /d'
        return "${PIPESTATUS[0]}"
    fi
}

# ctest counts files. This counts the cmocka and pytest cases in them, and names each one that was skipped.
count_cases() {
    awk '
        /^\[       OK \]/ { passed++ }
        /^\[  (SKIPPED|FAILED ) \] [0-9]+ test\(s\)/ { listing = 1; next }
        /^\[ RUN      \]/ { listing = 0 }
        listing && /^\[  SKIPPED \]/ { skipped++; print "SKIPPED " $4 }
        listing && /^\[  FAILED  \]/ { failed++ }
        /^SKIPPED \[/ { print }
        /^[0-9]+ [a-z]+(, [0-9]+ [a-z]+)* in [0-9.]+s/ {
            for (i = 1; i < NF; i += 2) {
                if ($(i + 1) ~ /^passed/) passed += $i
                if ($(i + 1) ~ /^(failed|error)/) failed += $i
                if ($(i + 1) ~ /^skipped/) skipped += $i
            }
        }
        /^[0-9]+\/[0-9]+ Testing: / { failed_before = failed }
        /^Test Failed\./ && failed == failed_before { failed++ } # it crashed or timed out
        END { printf "%d passed, %d failed, %d skipped\n", passed, failed, skipped }
    ' "$build/Testing/Temporary/LastTest.log"
}

# stage NAME COMMAND...: runs and times the command. A failure is kept for end_stages, and the script goes on.
stage() {
    local name=$1 started=$SECONDS verdict=passed
    shift
    echo "== $name"
    "$@" || {
        verdict=FAILED
        failed_stages+=("$name")
    }
    echo "== $name: $verdict in $((SECONDS - started)) s"
}

end_stages() {
    local names
    ((${#failed_stages[@]})) || return 0
    printf -v names '%s; ' "${failed_stages[@]}"
    die "failed: ${names%; }"
}
