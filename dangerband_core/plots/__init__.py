"""Figures for print. They take finished estimates, and compute nothing."""
