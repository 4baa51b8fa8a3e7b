"""The collection as pages that open offline: what Sphinx is given, and the answer browser."""
