#!/usr/bin/env bash
# On a GPU or TPU, in under ten minutes: the suite, the main benchmarks, and the paper's network.
# Each part is cut off at its limit, and keeps what it has by then in the folder $1.
set -uo pipefail
cd "$(dirname "$0")/.."
out=${1:-jaxtopo-output}
mkdir -p "$out"
export XLA_PYTHON_CLIENT_PREALLOCATE=false XLA_FLAGS=""

python -c 'import jax; assert jax.default_backend() != "cpu", "JAX sees no accelerator"' || exit 2
# A TPU serves one process at a time.
workers=$(python -c 'import jax; print(0 if jax.default_backend() == "tpu" else 12)')

failed=0
timeout 240 python -m pytest --quiet -n "$workers" | tee "$out/tests.txt" || failed=1
timeout 200 python -m benchmarks --out "$out/run.json" --only \
  'Visibilities, batch of 100,000|Kernel: `(predict|refine|abundances)`|Unmixing: Jasper|Viviani.s curve$|tnk, 100 points|2,000 paper' \
  | tee "$out/benchmarks.md" || failed=1
timeout 140 python -m benchmarks.paper complete --paper-network --steps 5000 --out "$out" \
  | tee "$out/paper.md" || failed=1
exit "$failed"
