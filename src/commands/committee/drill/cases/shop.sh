# What a small shop charges. Amounts are in cents.

# shipping GRAMS
shipping() {
    if [ "$1" -gt 2000 ]; then
        echo 900
    else
        echo 500
    fi
}

# discounted AMOUNT PERCENT
discounted() {
    echo $(($1 - $1 * $2 / 100))
}

# euros AMOUNT
euros() {
    printf '%d.%02d\n' $(($1 / 100)) $(($1 % 100))
}
