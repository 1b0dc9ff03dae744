"""From a cache of new recordings to scores.csv: passages, problems, norms and the bundled scorer."""

from pathlib import Path

BUNDLED = Path(__file__).with_name("bundled")  # made by orfkit.pipeline.rebuild.scorer
