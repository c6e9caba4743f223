"""What users would run instead of bayesrc, each written to be as fast as it can be."""
