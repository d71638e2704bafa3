"""What all the mathematics stands on: compiling, threads, passes over rows, samples."""
