#!/usr/bin/env bash
# Installs the official MCP SDK and its reference filesystem server from npm into .tools/, for testing `earnest shim`.
# `.tools/bin/mcp-node` is a Node that can `require` the SDK.
set -euo pipefail

tools="$(cd "$(dirname "$0")/../.." && pwd)/.tools"
home="$tools/mcp"
wanted=(@modelcontextprotocol/sdk@1.32.3 @modelcontextprotocol/server-filesystem@2026.8.31)

mkdir -p "$tools/bin"
if [[ "$(cat "$home/installed" 2>/dev/null)" != "${wanted[*]}" ]]; then
  rm -rf "$home"
  mkdir -p "$home"
  npm install --prefix "$home" --no-save --ignore-scripts --no-audit --no-fund --silent "${wanted[@]}"
  echo "${wanted[*]}" >"$home/installed"
fi

ln -sf ../mcp/node_modules/.bin/mcp-server-filesystem "$tools/bin/mcp-server-filesystem"
printf '#!/bin/sh\nNODE_PATH="%s" exec node "$@"\n' "$(cd "$home" && pwd -P)/node_modules" >"$tools/bin/mcp-node"
chmod +x "$tools/bin/mcp-node"
