#!/usr/bin/env bash
# Installs the official OpenAI and Anthropic SDKs, for Python and TypeScript, into .tools/sdks.
# Their versions are pinned in cli/tests/sdks. The TypeScript ones run on the Bun that servers.sh installs.
set -euo pipefail

root="$(cd "$(dirname "$0")/../.." && pwd)"
pins="$root/cli/tests/sdks"
home="$root/.tools/sdks"
wanted="$(python3 --version) $(cat "$pins/requirements.txt" "$pins/package-lock.json" | sha256sum)"

if [[ "$(cat "$home/installed" 2>/dev/null)" != "$wanted" ]]; then
  rm -rf "$home"
  mkdir -p "$home"
  python3 -m pip install --quiet --no-compile --no-deps --target "$home/python" -r "$pins/requirements.txt"
  cp "$pins/package.json" "$pins/package-lock.json" "$home"
  (cd "$home" && npm ci --ignore-scripts --no-audit --no-fund --loglevel error)
  echo "$wanted" >"$home/installed"
fi
