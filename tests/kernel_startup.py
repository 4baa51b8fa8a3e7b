"""For nbval's kernels, which live for seconds, and would spend a sixth of that in search of
garbage.
"""

import gc

gc.set_threshold(200_000)
