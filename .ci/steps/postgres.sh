# The same tests again, with PostgreSQL as the store of every site that they make.
mapfile -t files < <(grep --recursive --files-with-matches --include='*.test.ts' makeSite test | sort)
node test/support/postgres.ts node scripts/test.ts "${files[@]}"
