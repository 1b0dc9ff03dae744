"""The eGeMAPSv02 descriptors and functionals. openSMILE is imported only on demand, as its licence is for research."""

import contextlib
from pathlib import Path
from typing import Any

import numpy as np

from orfkit.cache import Contour, OrfkitError
from orfkit.cache.records import SAMPLE_RATE, Floats

SHIFT = 0.01  # In seconds. Each descriptor's window is twice as long.
SMILE_CONFIG = "egemaps/v02/eGeMAPSv02.conf"
SMILE_OPTIONS = {
    "source": "../../shared/standard_external_wave_input.conf.inc",
    "sink": "../../shared/standard_external_data_output_multi.conf.inc",
    "bufferModeRbConf": "../../shared/BufferModeRb.conf.inc",
    "frameModeFunctionalsConf": "../../shared/FrameModeFunctionals.conf.inc",
    "sampleRate": SAMPLE_RATE,
}


Table = tuple[tuple[str, ...], Floats]  # The names of the columns, and (rows, columns).


def egemaps(samples: Floats, start: float) -> tuple[Contour, dict[str, float]]:
    """Return the descriptors and the functionals of `samples`, which begin `start` seconds into their file."""
    try:
        import opensmile  # noqa: F401
    except (ImportError, OSError) as error:
        raise OrfkitError(
            f"openSMILE does not load on this machine ({error}). Extract into a new cache with --no-egemaps, or "
            "NO_EGEMAPS=1 for make."
        ) from error
    samples = np.clip(samples, -1, 32767 / 32768)  # openSMILE would wrap +1.0 round to −1.0.
    (names, descriptors), (functional_names, functionals) = _in_one_pass(samples) or _in_two_passes(samples)
    contour = Contour(descriptors, names, start + SHIFT, SHIFT)
    return contour, dict(zip(functional_names, functionals[0].tolist(), strict=True))


def _in_two_passes(samples: Floats) -> tuple[Table, Table]:
    """Use openSMILE's public interface, which analyses the audio once for each table."""
    import opensmile

    def table(level: str) -> Table:
        frame = opensmile.Smile(opensmile.FeatureSet.eGeMAPSv02, level).process_signal(samples, SAMPLE_RATE)
        return tuple(frame.columns), frame.to_numpy()

    return table("lld"), table("func")


def _in_one_pass(samples: Floats) -> tuple[Table, Table] | None:
    """Take both tables from one analysis, in half the time. This is the only use of openSMILE's private API.

    Returns None if the installed version lacks that API.
    """
    import opensmile

    try:
        from opensmile.core.lib import OpenSMILE
    except ImportError:
        return None

    def collect(sink: str) -> tuple[tuple[str, ...], list[Floats]]:
        rows: list[Floats] = []
        smile.external_sink_set_callback(sink, lambda row: rows.append(row.copy()))
        count = smile.external_sink_get_num_elements(sink)
        return tuple(smile.external_sink_get_element_name(sink, i) for i in range(count)), rows

    smile: Any = OpenSMILE()
    # openSMILE takes only ASCII paths, and may be installed under José/, so it is given relative ones.
    with contextlib.chdir(Path(opensmile.__file__).parent / "core" / "config"):
        smile.initialize(SMILE_CONFIG, SMILE_OPTIONS, loglevel=0)
    try:
        names, descriptors = collect("extsinklld")
        functional_names, functionals = collect("extsinkfunc")
        smile.external_audio_source_write_data("extsource", (samples * 32768).astype(np.int16).tobytes())
        smile.external_audio_source_set_eoi("extsource")
        smile.run()
    finally:
        smile.free()
    return (names, np.array(descriptors)), (functional_names, np.array(functionals))
