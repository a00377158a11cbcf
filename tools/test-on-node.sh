#!/usr/bin/env bash
# Runs `npm test` on another major version of Node. Usage: tools/test-on-node.sh 24 [VITEST ARGUMENTS]
# It uses the Node in $NODE_24 (or $NODE_22, and so on). Without that, it gets one from the npm package node-linux-ARCH,
# which is a third party's copy of the official build, and so is used for tests only.
set -euo pipefail
cd "$(dirname "$0")/.."

major=$1
variable=NODE_$major
node=${!variable:-}
if [ -z "$node" ]; then
  package=node-$(node --print 'process.platform + "-" + process.arch')
  folder=${XDG_CACHE_HOME:-$HOME/.cache}/recloser/node-$major
  node=$folder/node_modules/$package/bin/node
  [ -x "$node" ] || npm install --prefix "$folder" --ignore-scripts --no-audit --no-fund "$package@$major" >&2 || true
fi
if [[ $("$node" --version 2>/dev/null) != "v$major."* ]]; then
  echo "Cannot get Node $major. Install it, and set $variable to the path of its node." >&2
  exit 1
fi
# Afterwards, the usual Node gets its own version of SQLite's driver back.
trap 'node tools/setup.js' EXIT
PATH=$(dirname "$node"):$PATH npm test -- "${@:2}"
