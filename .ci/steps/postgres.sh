# The same tests again, with PostgreSQL as the store of every site that they make. The shell's tests use no store.
mapfile -t files < <(find test -name '*.test.ts' -not -path 'test/shell/*' | sort)
node test/support/postgres.ts node scripts/test.ts "${files[@]}"
