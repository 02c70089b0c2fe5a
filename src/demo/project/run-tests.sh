# Runs every file in tests/. Each line there is: expect OUTPUT COMMAND...
. ./textkit.sh

failures=0
expect() {
    wanted=$1
    shift
    got=$("$@")
    if [ "$got" = "$wanted" ]; then
        echo "ok      $*"
    else
        echo "FAILED  $*: expected '$wanted', got '$got'"
        failures=$((failures + 1))
    fi
}

for file in tests/test_*.sh; do
    . "./$file"
done
[ "$failures" -eq 0 ]
