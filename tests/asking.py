"""The fixed ways of asking, for tests that build a prompt without a study."""

from dangerband_core.benchmark.phrasing import shipped_phrasing
from dangerband_core.benchmark.ways import fixed_way


def way(template="listed", wording="dated", readout="stem", decoding="closed"):
    phrasing = shipped_phrasing()
    return fixed_way(
        template, phrasing.templates[template], phrasing.wordings[wording], readout, decoding
    )
