"""Every cluster of every subspace, less the redundant ones."""
