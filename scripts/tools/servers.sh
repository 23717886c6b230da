#!/usr/bin/env bash
# Installs the TLS servers that legs are tested against into .tools/: nginx, HAProxy and Caddy from Debian, whose
# release fixes their versions, and Bun (BoringSSL) from npm. Node is the one that npm runs on.
# The Debian packages are only unpacked, so this needs no root and starts no service.
set -euo pipefail

tools="$(cd "$(dirname "$0")/../.." && pwd)/.tools"
home="$tools/servers"
unpack="$(dirname "$0")/../unpack-debian"
bun="@oven/bun-linux-$(uname -m | sed 's/x86_64/x64/')"
bun_version=1.5.0
# Another way of unpacking gives other files, so the script counts as a version.
wanted="nginx haproxy caddy $bun@$bun_version $(cat /etc/debian_version "$unpack" | sha256sum)"

mkdir -p "$tools/bin"
if [[ "$(cat "$home/installed" 2>/dev/null)" != "$wanted" ]]; then
  rm -rf "$home"
  "$unpack" "$home" nginx haproxy caddy
  npm install --prefix "$home" --no-save --ignore-scripts --no-audit --no-fund --silent "$bun@$bun_version"
  echo "$wanted" >"$home/installed"
fi

lib="lib/$(uname -m)-linux-gnu"
for program in sbin/nginx sbin/haproxy bin/caddy; do
  wrapper="$tools/bin/${program#*/}"
  printf '#!/bin/sh\nLD_LIBRARY_PATH="%s" exec "%s" "$@"\n' \
    "$home/debian/$lib:$home/debian/usr/$lib:$home/debian/usr/lib" "$home/debian/usr/$program" >"$wrapper"
  chmod +x "$wrapper"
done
chmod +x "$home/node_modules/$bun/bin/bun"
ln -sf "../servers/node_modules/$bun/bin/bun" "$tools/bin/bun"
