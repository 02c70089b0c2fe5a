# Small functions on text.

trim() {
    printf '%s\n' "$1" | sed 's/^ *//; s/ *$//'
}
