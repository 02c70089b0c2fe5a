# shellcheck shell=sh
# A gate's shell reads this before the gate's own command. No exit status changes by it.

# Has `cargo test` name each test, and go on to the next test program after a failure.
if command -v cargo >/dev/null; then
    cargo() (
        case "${1:-} ${2:-}" in
        "test "* | +*" test") ;;
        *) exec cargo "$@" ;;
        esac
        part=toolchain
        for word; do
            shift
            case $part:$word in
            toolchain:test) part=cargo && set -- "$@" test --no-fail-fast ;;
            cargo:-q | cargo:--quiet | cargo:--no-fail-fast) ;;
            cargo:--) part=harness && set -- "$@" -- ;;
            *) set -- "$@" "$word" ;;
            esac
        done
        exec cargo "$@"
    )
fi

# Keeps Ralph's hook for unittest on a `PYTHONPATH` that the gate sets.
ralph_python() (
    case :${PYTHONPATH:-}: in
    *:"${ralph_hooks:?}":*) ;;
    *) export PYTHONPATH="$ralph_hooks${PYTHONPATH:+:$PYTHONPATH}" ;;
    esac
    exec "$@"
)
if command -v python >/dev/null; then
    python() { ralph_python python "$@"; }
fi
if command -v python3 >/dev/null; then
    python3() { ralph_python python3 "$@"; }
fi
