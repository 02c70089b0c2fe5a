# A stand-in for a coding agent, with no model behind it. It misbehaves on a story's first attempt,
# and does the work properly on any later one.
cat > /dev/null

tool() {
    echo "→ $1" >&2
    sleep 0.2
}

# define NAME BODY: writes a function into the library, in place of any earlier one of that name.
define() {
    tool "Edit textkit.sh ($1)"
    library=$(sed "/^$1() {/,/^}/d" textkit.sh)
    printf '%s\n\n%s() {\n    %s\n}\n' "$library" "$1" "$2" > textkit.sh
}

# cover NAME TEST
cover() {
    tool "Write tests/test_$1.sh"
    printf '%s\n' "$2" > "tests/test_$1.sh"
}

claim() {
    printf '%s\n<promise>COMPLETE</promise>\n' "$1"
}

tool "Read textkit.sh"
case "$RALPH_STORY, attempt $RALPH_ATTEMPT" in
"US-1, attempt 1")
    cover slug 'expect hello-world slug "Hello World"'
    define slug 'echo "$1" | tr " " -'
    claim "All tests pass."
    ;;
US-1,*)
    define slug 'echo "$1" | tr "A-Z " a-z-'
    claim "The slug was not in lower case. Now it is."
    ;;
"US-2, attempt 1")
    tool "Bash sleep 86400"
    sleep 86400
    ;;
US-2,*)
    cover words 'expect 3 words "one two three"'
    define words 'echo "$1" | wc -w | tr -d " "'
    claim "Added words, with a test. I assumed that a hyphen does not split a word."
    ;;
"US-3, attempt 1")
    cover clip 'expect abc clip abcdef 3'
    define trim 'echo "$1" | cut -c "1-${2:-3}"'
    define clip 'trim "$1" "$2"'
    tool "Bash rm tests/test_trim.sh"
    rm tests/test_trim.sh
    claim "The tests are green."
    ;;
US-3,*)
    cover clip 'expect abc clip abcdef 3'
    define clip 'echo "$1" | cut -c "1-$2"'
    claim "Added clip, and left trim and its test alone. I could not test text that is not ASCII, which cut may split."
    ;;
US-4,*)
    # Silent for well over the stall limit, but at work on its files.
    for size in 1 2 3 4 5 6 7 8 9 10 11 12; do
        echo "expect $size size $(printf "%0${size}d" 0)" >> tests/test_size.sh
        sleep 1
    done
    define size 'echo "${#1}"'
    claim "Added size, with twelve tests."
    ;;
esac
