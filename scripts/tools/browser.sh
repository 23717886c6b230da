#!/usr/bin/env bash
# Installs what the dashboard is tested with into .tools/: Chromium from Debian, whose release fixes its version, and
# Playwright and TypeScript from npm. The Debian packages are only unpacked, so this needs no root.
set -euo pipefail

tools="$(cd "$(dirname "$0")/../.." && pwd)/.tools"
home="$tools/browser"
unpack="$(dirname "$0")/../unpack-debian"
packages=(playwright-core@1.64.1 typescript@5.9.3 @types/node@20.19.0)
# Another way of unpacking gives other files, so the script counts as a version.
wanted="chromium ${packages[*]} $(cat /etc/debian_version "$unpack" | sha256sum)"

mkdir -p "$tools/bin"
if [[ "$(cat "$home/installed" 2>/dev/null)" != "$wanted" ]]; then
  rm -rf "$home"
  "$unpack" "$home" chromium
  npm install --prefix "$home" --no-save --ignore-scripts --no-audit --no-fund --silent "${packages[@]}"
  echo "$wanted" >"$home/installed"
fi

# Without a font, pages have no text. The system's are used too, if it has any.
cat >"$home/fonts.conf" <<'XML'
<fontconfig>
  <dir prefix="relative">debian/usr/share/fonts</dir>
  <cachedir prefix="xdg">fontconfig</cachedir>
  <include ignore_missing="yes">/etc/fonts/fonts.conf</include>
</fontconfig>
XML

lib="lib/$(uname -m)-linux-gnu"
libraries="$home/debian/$lib:$home/debian/usr/$lib:$home/debian/usr/$lib/pulseaudio"
printf '#!/bin/sh\nFONTCONFIG_FILE="%s" LD_LIBRARY_PATH="%s" exec "%s" "$@"\n' \
  "$home/fonts.conf" "$libraries" "$home/debian/usr/lib/chromium/chromium" >"$tools/bin/chromium"
chmod +x "$tools/bin/chromium"
ln -sf ../browser/node_modules/typescript/bin/tsc "$tools/bin/tsc"
