"""Two published language models, on the reference library."""
