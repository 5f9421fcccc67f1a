# The same tests again, with PostgreSQL as the store of every site that they make. The shell's tests use no store.
mapfile -t files < <(git ls-files 'test/*.test.ts' ':!test/shell')
node test/support/postgres.ts node scripts/test.ts "${files[@]}"
