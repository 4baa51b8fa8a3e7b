"""Is one model in the band? The command `probe` and the notebook `your_model` share this code."""
