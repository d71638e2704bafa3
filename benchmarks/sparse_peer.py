"""Print cr-sparse's seconds for the points in a .npy file. Runs in cr-sparse's own environment."""

import sys
import time

import numpy as np
from cr.sparse.cluster.ssc import batch_build_representation_omp_jit
from jax import numpy as jax_numpy

BATCH_ROWS = 2500

if __name__ == "__main__":
    columns = jax_numpy.asarray(np.load(sys.argv[1]).T)  # float32, JAX's default
    for _ in ("compile", "measure"):
        start = time.perf_counter()
        weights, *_ = batch_build_representation_omp_jit(columns, int(sys.argv[2]), BATCH_ROWS)
        weights.block_until_ready()
    print(time.perf_counter() - start)
