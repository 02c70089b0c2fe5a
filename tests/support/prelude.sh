# Functions for the scripts that act as agents, members and hooks.
# shellcheck shell=sh

# Notes in $SCRATCH, which the test and later turns can read, and conditions on the current turn.
note() { printf '%s\n' "${2:-yes}" > "$SCRATCH/$1.$$" && mv "$SCRATCH/$1.$$" "$SCRATCH/$1"; }
noted() { [ -e "$SCRATCH/$1" ]; }
first_time() { mkdir "$SCRATCH/first.${1:-time}" 2>/dev/null; }
on() { [ "$RALPH_STORY" = "$1" ]; }
# `meet N` waits until N stories or approaches have called it.
meet() {
    mkdir -p "$SCRATCH/met" && touch "$SCRATCH/met/$RALPH_STORY$RALPH_APPROACH"
    until [ "$(find "$SCRATCH/met" -type f | wc -l)" -ge "$1" ]; do sleep 0.05; done
}
asked() { grep -qF -- "$1" "$PROMPT"; }

# `linger` keeps printing until the test leaves the note `released`. `hang` stays silent.
linger() {
    noted released || note lingering $$
    until noted released; do
        echo "still at it" >&2
        printf . >> "$SCRATCH/pulse"
        sleep 0.05
    done
}
hang() { note hanging $$; sleep 1000; }

# A worker's change and final messages.
work() { echo "by process $$" >> "${RALPH_STORY:-work}.txt"; }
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
