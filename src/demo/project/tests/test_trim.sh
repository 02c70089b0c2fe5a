expect "a b" trim "  a b  "
expect "" trim "   "
