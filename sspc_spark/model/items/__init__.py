"""Items as columns of the mixture model: a degree-corrected multinomial for each group."""
