"""Telling whether two recordings are listed under the same speaker."""

from collections.abc import Iterable, Mapping


def speaker_key(speaker: str) -> str:
    """Return a name without differences of case or spacing, so that "Anna B" and "anna  b" are one child."""
    return " ".join(speaker.casefold().split())


def same_audio_under_two_speakers(
    ids: Iterable[str], keys: Mapping[str, str], speakers: Mapping[str, str]
) -> list[tuple[str, str]]:
    """Return the pairs of ids that have the same audio key but different speakers."""
    first: dict[str, str] = {}
    pairs = ((first.setdefault(keys[id], id), id) for id in ids if speakers.get(id))
    return [(a, b) for a, b in pairs if a != b and speaker_key(speakers[a]) != speaker_key(speakers[b])]
