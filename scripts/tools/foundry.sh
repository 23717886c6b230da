#!/usr/bin/env bash
# Installs forge, anvil, solc and OpenZeppelin's contracts from npm into .tools/.
set -euo pipefail

tools="$(cd "$(dirname "$0")/../.." && pwd)/.tools"
home="$tools/foundry"
platform="$(uname -s | tr '[:upper:]' '[:lower:]')-$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')"
packages=(
  "@foundry-rs/forge-$platform@1.7.1"
  "@foundry-rs/anvil-$platform@1.7.1"
  "@openzeppelin/contracts@5.7.0"
  "solc@0.8.30"
)

mkdir -p "$home" "$tools/bin"
if [[ "$(cat "$home/installed" 2>/dev/null)" != "${packages[*]}" ]]; then
  npm install --prefix "$home" --no-save --ignore-scripts --no-audit --no-fund --silent "${packages[@]}"
  echo "${packages[*]}" >"$home/installed"
fi

for program in forge anvil; do
  chmod +x "$home/node_modules/@foundry-rs/$program-$platform/bin/$program"
  ln -sf "../foundry/node_modules/@foundry-rs/$program-$platform/bin/$program" "$tools/bin/$program"
done

# Forge resolves a library's own imports only from inside the project's folder.
mkdir -p "$tools/../escrow/contracts/lib"
ln -sfn ../../../.tools/foundry/node_modules/@openzeppelin "$tools/../escrow/contracts/lib/@openzeppelin"

# npm has only solc's WebAssembly build. This gives it the two commands that forge uses.
cat >"$home/solc.cjs" <<'JS'
#!/usr/bin/env node
if (process.argv.includes("--version")) {
  const { version } = require("solc/package.json");
  console.log(`solc, the solidity compiler commandline interface\nVersion: ${version}+commit.73712a01`);
} else {
  process.stdout.write(require("solc").compile(require("node:fs").readFileSync(0, "utf8")));
}
JS
chmod +x "$home/solc.cjs"
ln -sf ../foundry/solc.cjs "$tools/bin/solc"
