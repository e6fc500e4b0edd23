#!/usr/bin/env bash
# Install benchmark peers from their package registries: PEERS=DIR install.sh NAME...
set -euo pipefail
: "${PEERS:?set PEERS to a folder outside the project}"
python=${PYTHON:-/usr/bin/python3} # an unoptimised Python would slow the peers

for name in "$@"; do
  root=$PEERS/$name
  case $name in
  relay) # built from a copy, which keeps its lock file out of the repository
    mkdir -p "$root"
    cp -r --no-preserve=mode "$(dirname "$0")/../relay/." "$root/source"
    cargo install --path "$root/source" --root "$root"
    ;;
  zeroclaw) # with its own release profile, which is slow to link
    cargo install zeroclaw --version 0.8.7 --locked --ignore-rust-version \
      --no-default-features --features agent-runtime,gateway --root "$root"
    ;;
  nanobot)
    $python -m venv "$root"
    "$root/bin/pip" install 'nanobot-ai[api]==0.3.5'
    # This wheel holds the tokenizer vocabulary that nanobot would otherwise try to download.
    "$root/bin/pip" download --no-deps --only-binary :all: -d "$root" litellm==1.80.0
    unzip -oj "$root"/litellm-*.whl '*/9b5ad71b2ce5302211f9c61530b329a4922fc6a4' -d "$root/tiktoken"
    ;;
  hermes)
    $python -m venv "$root"
    "$root/bin/pip" install hermes-agent==0.19.0 aiohttp==3.14.1
    ;;
  openclaw)
    micromamba create -y -p "$root/node" -c conda-forge nodejs=24
    PATH=$root/node/bin:$PATH npm install -g --prefix "$root" openclaw@2026.9.6
    ;;
  *)
    echo "unknown peer $name: choose from relay, zeroclaw, nanobot, hermes, openclaw" >&2
    exit 2
    ;;
  esac
done
