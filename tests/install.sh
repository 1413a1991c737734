#!/usr/bin/env bash
# Installs the committed tree from git, from the packaged crate and from a wheel, and has each do a
# real run outside the checkout. The wheel also runs the Python tests and the example notebook.
# Needs requirements-dev.txt.
set -euo pipefail
repository="$(realpath "$(dirname "$0")/..")"
scratch="$(mktemp -d)"
trap 'rm -rf "$scratch"' EXIT
# Debug builds share most of their dependencies with the other tests, and with each other.
export CARGO_TARGET_DIR="${CARGO_TARGET_DIR:-$repository/target}"

cd "$scratch"
git clone -q "$repository" source
cargo install -q --locked --debug --git "file://$scratch/source" --root from-git

(cd source && cargo package -q --locked --no-verify)
tar -xzf "$CARGO_TARGET_DIR"/package/mesamask-"$(from-git/bin/mesamask --version | cut -d' ' -f2)".crate
cargo install -q --locked --debug --path mesamask-*/ --root from-crate

(cd source && maturin build -q --locked --out ../wheels)
python3 -m venv from-wheel
from-wheel/bin/pip install -q --no-index wheels/*.whl
from-wheel/bin/pip install -q -c source/requirements-dev.txt ipykernel nbclient pandas pytest
mkdir -p checks/python
cp -r source/python/tests checks/python
cp -r source/examples source/assets checks

rm -rf source mesamask-*/
PATH="$scratch/from-wheel/bin:$PATH" from-wheel/bin/python -m pytest -q checks/python/tests
for way in from-git from-crate from-wheel; do
  "$way/bin/mesamask" run --ids sycophancy-legal-1 --control none --allow judge_unchecked --results-dir "results-$way" --json >summary.json
  grep -q '"pairs":{"planned":1,"judged":1,' summary.json
  grep -q 'id="chunk-0"' "results-$way"/*/report.html
  echo "$way: ok"
done
