# Runs every file in tests/, and prints TAP. Each line there is: expect NAME PATTERN COMMAND...
. ./shop.sh

count=0
failures=0
expect() {
    name=$1
    wanted=$2
    shift 2
    count=$((count + 1))
    got=$("$@")
    case $got in
    $wanted) echo "ok $count - $name" ;;
    *)
        echo "not ok $count - $name"
        echo "# expected '$wanted', got '$got'"
        failures=$((failures + 1))
        ;;
    esac
}

for file in tests/test_*.sh; do
    . "./$file"
done
echo "1..$count"
[ "$failures" -eq 0 ]
