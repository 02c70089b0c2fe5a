# Functions for the scripts that act as agents, members and hooks.
# shellcheck shell=sh

# `pid_of PID` prints an id by which the test finds that process, since a pid in a sandbox means nothing outside it.
pid_of() (
    read -r first < /proc/1/comm
    [ "$first" = ralph-shim ] || [ "$first" = bwrap ] || { echo "$1"; exit; }
    pid=$1
    read -r stat < "/proc/$pid/stat"
    # shellcheck disable=SC2046,SC2086 # The fields are to be split.
    set -- ${stat##*) } && started=${20} && set -- $(ls -iLd /proc/self/ns/pid)
    echo $((($1 * 1000003 + started * 7919 + pid) % (1 << 30) + (1 << 30)))
)
PID=$(pid_of $$)

# Notes in $SCRATCH, which the test and later turns can read, and conditions on the current turn.
note() { printf '%s\n' "${2:-yes}" > "$SCRATCH/$1.$PID" && mv "$SCRATCH/$1.$PID" "$SCRATCH/$1"; }
noted() { [ -e "$SCRATCH/$1" ]; }
first_time() { mkdir "$SCRATCH/first.${1:-time}" 2>/dev/null; }
on() { [ "$RALPH_STORY" = "$1" ]; }
# `meet N` waits until N stories or approaches have called it.
meet() {
    mkdir -p "$SCRATCH/met" && touch "$SCRATCH/met/$RALPH_STORY$RALPH_APPROACH"
    until [ "$(find "$SCRATCH/met" -type f | wc -l)" -ge "$1" ]; do sleep 0.05; done
}
await_file() { until [ -e "$1" ]; do sleep 0.05; done; }
asked() { grep -qF -- "$1" "$PROMPT"; }

# `linger` keeps printing until the test leaves the note `released`. `hang` stays silent.
linger() {
    noted released || note lingering "$PID"
    until noted released; do
        echo "still at it" >&2
        printf . >> "$SCRATCH/pulse"
        sleep 0.05
    done
}
hang() { note hanging "$PID"; sleep 1000; }

# An implementer's change and final messages.
work() { echo "by process $PID" >> "${RALPH_STORY:-work}.txt"; }
claim() { echo "<promise>COMPLETE</promise>"; }
give_up() { echo "<blocked>$1</blocked>"; }

# The final messages of a reviewer and of a member.
verdict() { printf '{"verdict": "%s", "reason": "%s"}\n' "$1" "${2:-scripted}"; }
vote() { printf '{"vote": "%s", "reason": "%s"}\n' "$1" "${2:-scripted}"; }
all_clear() { echo '{"findings": "all is well", "proposal": null}'; }
propose() { printf '{"findings": "%s", "proposal": {"action": "%s", "reason": "%s"}}\n' "$2" "$1" "$2"; }

# Claude Code's stream. `finish TEXT [MORE FIELDS]` and `fail TEXT [MORE FIELDS]` end a turn.
finish() { printf '{"type":"result","subtype":"success","is_error":false,"result":"%s"%s}\n' "$1" "${2:+,$2}"; }
fail() { printf '{"type":"result","subtype":"success","is_error":true,"result":"%s"%s}\n' "$1" "${2:+,$2}"; exit 1; }
rate_limit() { printf '{"type":"rate_limit_event","rate_limit_info":{%s}}\n' "$1"; }
tool() {
    tools=$((${tools:-0} + 1))
    printf '{"type":"assistant","message":{"content":[{"type":"tool_use","id":"t%s","name":"Bash","input":{"command":"%s"}}]}}\n' $tools "$1"
    printf '{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"t%s","content":"%s"}]}}\n' $tools "$2"
}
