#!/usr/bin/env bash
# Installs the stock MPP clients that the tests pay with into .tools/: mppx from npm, and pympp from PyPI.
set -euo pipefail

tools="$(cd "$(dirname "$0")/../.." && pwd)/.tools"
home="$tools/mpp-clients"
# mppx's validator imports incur without declaring it.
node_packages=(mppx@0.17.4 viem@2.58.14 incur@0.3.15)
python_packages=("pympp[tempo]==0.16.0" pytempo==0.6.2)

mkdir -p "$home" "$tools/bin"
if [[ "$(cat "$home/installed" 2>/dev/null)" != "${node_packages[*]} ${python_packages[*]}" ]]; then
  npm install --prefix "$home" --no-save --ignore-scripts --no-audit --no-fund --silent "${node_packages[@]}"
  python3 -m venv "$home/python"
  "$home/python/bin/pip" install --quiet --disable-pip-version-check "${python_packages[@]}"
  echo "${node_packages[*]} ${python_packages[*]}" >"$home/installed"
fi

# Node resolves an inline module's imports from the working folder.
cat >"$tools/bin/mppx-node" <<'SH'
#!/bin/sh
script="$(cat "$1")" && shift
cd "$(dirname "$0")/../mpp-clients" && exec node --input-type=module --eval "$script" -- "$@"
SH
cat >"$tools/bin/pympp-python" <<'SH'
#!/bin/sh
exec "$(dirname "$0")/../mpp-clients/python/bin/python" "$@"
SH
chmod +x "$tools/bin/mppx-node" "$tools/bin/pympp-python"
