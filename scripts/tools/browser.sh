#!/usr/bin/env bash
# Installs what the dashboard is tested with into .tools/: Chromium from Debian, whose release fixes its version, and
# Playwright and TypeScript from npm. The Debian packages are only unpacked, so this needs no root.
set -euo pipefail

tools="$(cd "$(dirname "$0")/../.." && pwd)/.tools"
home="$tools/browser"
packages=(playwright-core@1.64.1 typescript@5.9.3 @types/node@20.19.0)
wanted="chromium ${packages[*]} $(cat /etc/debian_version)"

mkdir -p "$tools/bin"
if [[ "$(cat "$home/installed" 2>/dev/null)" != "$wanted" ]]; then
  rm -rf "$home"
  "$(dirname "$0")/../unpack-debian" "$home" chromium
  npm install --prefix "$home" --no-save --ignore-scripts --no-audit --no-fund --silent "${packages[@]}"
  echo "$wanted" >"$home/installed"
fi

libraries="$home/debian/usr/lib/$(uname -m)-linux-gnu"
printf '#!/bin/sh\nLD_LIBRARY_PATH="%s" exec "%s" "$@"\n' \
  "$libraries:$libraries/pulseaudio" "$home/debian/usr/lib/chromium/chromium" >"$tools/bin/chromium"
chmod +x "$tools/bin/chromium"
ln -sf ../browser/node_modules/typescript/bin/tsc "$tools/bin/tsc"
