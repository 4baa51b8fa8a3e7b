"""From stored answers to one flat table for each experiment.

Everything above reads that, and nothing beneath it.
"""
