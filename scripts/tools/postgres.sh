#!/usr/bin/env bash
# Installs PostgreSQL from conda-forge into .tools/, with micromamba. It starts nothing: each test runs its own server.
set -euo pipefail

mkdir -p "$(dirname "$0")/../../.tools/bin"
tools="$(cd "$(dirname "$0")/../../.tools" && pwd -P)"
home="$tools/postgres"
wanted="postgresql=18.6"

if [[ "$(cat "$home/installed" 2>/dev/null)" != "$wanted" ]]; then
  rm -rf "$home"
  micromamba create --yes --quiet --prefix "$home" --override-channels --channel conda-forge "$wanted"
  echo "$wanted" >"$home/installed"
fi

for program in initdb postgres psql pg_dump; do
  ln -sf "../postgres/bin/$program" "$tools/bin/$program"
done
