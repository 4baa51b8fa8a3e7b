"""Models whose weights are loaded on this machine. Only this folder needs torch."""
