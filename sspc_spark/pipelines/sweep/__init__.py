"""The sweep job: a grid of eps and tau, tried on samples."""
