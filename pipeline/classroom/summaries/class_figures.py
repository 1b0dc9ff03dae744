"""Figures of a class beyond its standings: who was absent, and which words were hardest."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence

from orfkit.cache.speakers import speaker_key
from orfkit.pipeline.classroom.records.database import Records
from orfkit.pipeline.classroom.records.pupils import Pupil
from orfkit.pipeline.classroom.summaries.selection import GroupNames, Selection
from orfkit.pipeline.classroom.summaries.standings import Standing

HARDEST = 12  # How many of the most often missed words are listed.
MIN_MISSED = 2  # A word that only one child missed says nothing of the class.


def absent_pupils(records: Records, selection: Selection, round_name: str) -> dict[str, list[Pupil]]:
    """Return those on a round's roster who have no reading in it, by the `speaker_key` of their group."""
    rows = records.rows(
        "SELECT pupils.* FROM enrolments JOIN pupils ON id = pupil WHERE round = ?1 AND pupil NOT IN "
        "(SELECT pupil FROM results WHERE round = ?1 AND NOT excluded) ORDER BY name COLLATE NOCASE",
        round_name,
    )
    names = GroupNames()
    groups = defaultdict(list)
    for pupil in map(Pupil.of, rows):
        if selection.pupils is None or pupil.id in selection.pupils:
            groups[speaker_key(names[tuple(map(pupil.details.get, selection.by))])].append(pupil)
    return dict(groups)


def hardest_words(records: Records, standings: Sequence[Standing]) -> list[tuple[str, int, int]]:
    """Return the most often missed words, each with the numbers of children who missed it and who reached it."""
    missed: Counter[str] = Counter()
    reached: Counter[str] = Counter()
    for standing in standings:
        rows = records.rows(
            "SELECT reached, missed FROM result_words WHERE reading IN (SELECT value FROM json_each(?))",
            json.dumps(standing.readings),
        )
        reached.update({word for row in rows for word in json.loads(row["reached"])})
        missed.update({word for row in rows for word in json.loads(row["missed"])})
    ranked = sorted(missed, key=lambda word: (-missed[word], reached[word], word))
    return [(word, missed[word], reached[word]) for word in ranked[:HARDEST] if missed[word] >= MIN_MISSED]
