#!/bin/sh
# Installs litecanary beside LiteLLM, from a folder that has its wheel and pip's: LiteLLM's image has no pip.
# Whatever is installed already keeps its version. If one cannot, this fails and nothing is changed.
set -eu

wheels=$1
pip() { python "$(ls "$wheels"/pip-*.whl)/pip" --disable-pip-version-check "$@"; }

pins=$(mktemp)
trap 'rm "$pins"' EXIT
pip list --format freeze --exclude litecanary > "$pins"
pip install --no-cache-dir --constraint "$pins" "$wheels"/litecanary-*.whl
