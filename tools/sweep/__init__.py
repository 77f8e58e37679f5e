"""check_module on real models, with each finding confirmed by their framework alone."""
