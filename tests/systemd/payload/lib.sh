# shellcheck shell=bash
# Functions for `checks`. $who is the current user, and $user_env holds that user's exported variables.

who=ann
user_env=()
failures=/var/tmp/failures

heading() { printf '\n== %s (%s s after boot)\n' "$1" "$(cut -d. -f1 /proc/uptime)"; }

# check WHAT COMMAND...
check() {
    if "${@:2}" >/tmp/output 2>&1; then
        echo "ok    $1"
    else
        echo "FAIL  $1" | tee -a "$failures"
        sed 's/^/      /' /tmp/output
        journalctl --no-pager --lines=12 --identifier=ralph-{executor,committee} | sed 's/^/      /'
    fi
}

not() { ! "$@"; }

eventually() {
    local deadline=$((SECONDS + 150))
    until "$@"; do
        ((SECONDS < deadline)) || return
        sleep 1
    done
}

# says TEXT COMMAND...
says() {
    local output
    output=$("${@:2}" 2>&1)
    echo "$output"
    [[ $output == *"$1"* ]]
}

refuses() { says "$@" && ! "${@:2}"; }

as_user() {
    setpriv --reuid="$who" --regid="$who" --init-groups --reset-env env "${user_env[@]}" "$@"
}

user_home() { getent passwd "$who" | cut -d: -f6; }

# ralph_in PROJECT ARGUMENTS...
ralph_in() { as_user timeout 150 ralph -d "$(user_home)/$1" "${@:2}"; }

make_project() {
    local home
    home=$(user_home)
    as_user mkdir -p "$home/seen"
    as_user git init -q "$home/$1"
    as_user tee "$home/$1/ralph.yml" >/dev/null <<'YAML'
agent: {command: [/payload/agent]}
gates: [RALPH_STEP=gate /payload/agent]
review: false
sandbox: {write: [~/seen], env: [TEST_KEY]}
notify: cat >>"$HOME/seen/notices"
committee:
  stall: 30s
  members: {alpha: {agent: {command: [/payload/agent]}}}
YAML
    as_user touch "$home/seen/hold" "$home/private"
    as_user git -C "$home/$1" add .
    as_user git -C "$home/$1" commit -qm Start
}

# Starts a run in a new project, and waits for its implementer.
start_run() {
    make_project "$1"
    ralph_in "$1" run --detach 'Write result.txt' && eventually has_turns "$1" 1
}

# Lets the implementer finish, and succeeds if the run is then done, its work committed, and was confined.
finish_run() {
    rm -f "$(user_home)/seen/hold"
    ralph_in "$1" wait && as_user git -C "$(user_home)/$1" cat-file -e HEAD:result.txt && has_seen "$1" confined
}

seen() {
    local id=/var/tmp/run-$who-$1
    [[ -s $id ]] || ralph_in "$1" status --json | jq -r '.runs[0].id' >"$id"
    cat "$(user_home)/seen/$(<"$id")"
}

turns() { seen "$1" | grep -c ^implement; }
has_turns() { (($(turns "$1") >= $2)); }
has_seen() { seen "$1" | grep -qx "$2"; }
was_notified() { jq -se --arg title "$1" 'any(.title | contains($title))' "$(user_home)/seen/notices"; }
notified_nothing_twice() { jq -se 'map(.id) | length == (unique | length)' "$(user_home)/seen/notices"; }
is_in_state() { ralph_in "$1" status --json | jq -e --arg state "$2" '.runs[0].state == $state'; }

main_pid() { systemctl show --value --property=MainPID "ralph-$1"; }
is_up() { systemctl is-active "ralph-$1"; }
both_up() { is_up executor && is_up committee; }
is_replaced() { [[ $(main_pid "$1") != "$2" ]] && is_up "$1"; }
is_still() { [[ $(main_pid "$1") == "$2" ]]; }
journal_has() { journalctl --no-pager --unit="ralph-$1" --grep="$2"; }

self_started() { pgrep --list-full --uid "$who" --full 'daemon [a-z]+ --detached'; }
implementer_children_are() { [[ $(pgrep --count --uid "$who" --full '^sleep 86400') == "$1" ]]; }
nothing_left() { ! pgrep --list-full --uid "$who"; }

finds_the_units() {
    ralph_in . status --json | jq -e ".executor.pid == $(main_pid executor) and .committee.pid == $(main_pid committee)"
}
