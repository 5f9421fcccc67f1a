#!/usr/bin/env bash
# The Claude Agent SDK is large and proprietary, so it is installed only here. It runs against a scripted model, with an
# empty environment and no network but loopback.
set -euo pipefail
[ -d test/claude-sdk/node_modules ] || npm ci --ignore-scripts --prefix test/claude-sdk
tsc -p tsconfig.build.json && tsc -p test/frameworks
unshare --map-root-user --net sh -c 'ip link set lo up && exec env -i PATH="$PATH" CI="${CI:-}" node --test --test-reporter=spec --test-timeout=300000 "$@" test/claude-sdk/sdk.check.ts' sh "$@" </dev/null
