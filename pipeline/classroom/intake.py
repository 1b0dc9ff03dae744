"""Taking the rows that `score` is given into the records: whose each one is, and in which round."""

import posixpath
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice

from orfkit.cache import OrfkitError
from orfkit.cache.listing import Listing
from orfkit.heads.data.ratings import scored_columns
from orfkit.pipeline.classroom.marking.hearing import Hearing
from orfkit.pipeline.classroom.marking.result import Result, count_reading
from orfkit.pipeline.classroom.records.database import Records
from orfkit.pipeline.classroom.records.entering import Arrival, add_passage, enter, store_hearing
from orfkit.pipeline.classroom.records.pupils import Pupil, Register, load_pupil
from orfkit.pipeline.classroom.records.readings import Reading
from orfkit.pipeline.classroom.records.results import recount
from orfkit.pipeline.classroom.records.roster import RosterIndex
from orfkit.pipeline.classroom.records.rounds import GROWTH_DAYS, default_rounds, read_dates, today
from orfkit.pipeline.corpus.manifest import table_of
from orfkit.pipeline.corpus.reader_names import ID_COLUMNS, NAME_COLUMNS, READER_COLUMNS, Reader
from orfkit.pipeline.corpus.sources import SEGMENT, Corpus
from orfkit.pipeline.output.formatting import counted

NOT_DETAILS = {"id", "file", "text", "transcript", "words", *SEGMENT}
BATCH = 25  # Readings are saved this many at a time, so that the app never waits long to save a correction.
NOT_ON_ROSTER = "matches nobody on the roster"
SEVERAL_PUPILS = "could be more than one pupil's"
SAME_NAME = "its name is on two readings of one passage, which may be two children's"


def enrol_roster(
    records: Records, roster: Sequence[Mapping[str, str]], rounds: Iterable[str]
) -> list[int | None]:
    """Add a roster's pupils to the records, and expect them in these rounds. An erased child gets None."""
    with records.transaction():
        pupils = Register(records).enrol(
            [{k: v for k, v in row.items() if k not in NOT_DETAILS} for row in roster]
        )
        expect(records, filter(None, pupils), rounds)
    return pupils


def expect(records: Records, pupils: Iterable[int], rounds: Iterable[str]) -> None:
    rounds = set(rounds)
    for pupil in pupils:
        for name in rounds:
            records.run(
                "INSERT OR IGNORE INTO enrolments SELECT ?, id, ?, json_extract(details, '$.grade') "
                "FROM pupils WHERE id = ?",
                name,
                today(),
                pupil,
            )


def _reader_or_file_name(row: Mapping[str, str]) -> Reader:
    reader = Reader.of(row)
    return (
        reader if reader.is_named else reader._replace(name=posixpath.basename(row["id"]).replace("_", " "))
    )


class Intake:
    """One run's rows. `identify` comes before any audio is touched, and `enter` after it has been heard."""

    def __init__(self, records: Records, roster: Sequence[Mapping[str, str]]) -> None:
        self.records, self.roster = records, roster
        self.pupils: dict[str, int] = {}  # By row id, as are the next three.
        self.unmatched: dict[str, str] = {}  # Why a row has no pupil.
        self.readings: dict[str, int] = {}
        self.duplicates: dict[str, str] = {}  # The earlier row that has the same audio.
        self.expected: list[int] = []  # The roster's pupils.
        self.erased = 0  # The number of rows that were left out because their child was erased.

    def identify(self, corpus: Corpus, titles: Iterable[str]) -> Corpus:
        """Return the corpus without the rows of erased children, and with its blanks filled in from the roster.

        `titles` are the names of the passages and the round.
        """
        rows = corpus.rows()
        if self.roster:
            erased = self._join_roster(rows, [*titles, *set(corpus.column("passage"))])
        else:
            register = Register(self.records)
            readers = {row["id"]: _reader_or_file_name(row) for row in rows}
            erased = {
                id
                for id, reader in readers.items()
                if register.was_erased(reader) and not register.find(reader)
            }
        if len(erased) == len(rows):
            raise OrfkitError(
                f"{corpus.source}: all of it is by pupils who were erased, and is not taken in again."
            )
        self.erased = len(erased)
        return replace(corpus, table=table_of(rows)).without(erased)

    def _join_roster(self, rows: list[dict[str, str]], titles: Iterable[str]) -> set[str]:
        """Fill the rows' blanks from the roster, and return the ids of those that may be an erased child's."""
        pupils = enrol_roster(self.records, self.roster, ())
        self.expected = list(filter(None, pupils))
        index = RosterIndex(self.roster, titles)
        erased = set()
        for row in rows:
            found = index.find(row)
            possible = found or index.find(row, anywhere=True)
            if possible and not any(pupils[position] for position in possible):
                erased.add(row["id"])
            elif len(found) == 1 and (pupil := pupils[found[0]]):
                self.pupils[row["id"]] = pupil
                row |= {
                    name: cell
                    for name, cell in self.roster[found[0]].items()
                    if not row.get(name) and name != "file"
                }
            else:
                self.unmatched[row["id"]] = SEVERAL_PUPILS if found else NOT_ON_ROSTER
        register = Register(self.records)
        unlisted = (row for row in rows if self.unmatched.get(row["id"]) == NOT_ON_ROSTER)
        return erased | {row["id"] for row in unlisted if register.was_erased(_reader_or_file_name(row))}

    def _find_named_pupils(self, corpus: Corpus, rounds: Sequence[str], keys: Mapping[str, str]) -> None:
        """With no roster, take each row's pupil from its own columns."""
        register = Register(self.records)
        rows = [{**row, "class": row.get("class") or row.get("team", "")} for row in corpus.rows()]
        readers = [Reader.of(row) for row in rows]
        occasions = [
            (reader.key, name, row.get("text"))
            for reader, name, row in zip(readers, rounds, rows, strict=True)
        ]
        recordings = {(occasion, keys.get(row["id"])) for occasion, row in zip(occasions, rows, strict=True)}
        takes = Counter(occasion for occasion, audio in recordings if audio)
        children: dict[Reader, list[Mapping[str, str]]] = {}
        for row, reader, occasion in zip(rows, readers, occasions, strict=True):
            found = register.find(reader)
            by_name_alone = reader.name and not reader.code and row.get("text") and not row.get("assignment")
            if len(found) > 1:
                self.unmatched[row["id"]] = SEVERAL_PUPILS
            elif by_name_alone and (
                takes[occasion] > 1
                or (found and self._has_another_take(found[0], corpus, row, occasion[1], keys))
            ):
                self.unmatched[row["id"]] = SAME_NAME
            elif reader.is_named:
                key = reader.key._replace(class_name="") if reader.code and reader.name else reader.key
                children.setdefault(key, []).append(row)
        kept = (*READER_COLUMNS, "school", "class", "grade")
        latest = [{name: own[-1][name] for name in kept if name in own[-1]} for own in children.values()]
        for own, pupil in zip(children.values(), register.enrol(latest), strict=True):
            if pupil:
                self.pupils |= {row["id"]: pupil for row in own}

    def _has_another_take(
        self, pupil: Pupil, corpus: Corpus, row: Mapping[str, str], round_name: str, keys: Mapping[str, str]
    ) -> bool:
        """Return whether an earlier run gave a pupil of no class another file of this row's passage and round.

        A row with neither a round nor a date could belong to any recent round.
        """
        if pupil.reader.class_name:
            return False
        recent_days = 0 if row.get("round") or row.get("date") or round_name != today() else GROWTH_DAYS
        takes = self.records.rows(
            "SELECT audio, file FROM results JOIN readings ON readings.id = results.reading "
            "JOIN passages ON passages.id = results.passage "
            "WHERE results.pupil = ? AND text = ? AND NOT excluded AND audio NOT LIKE 'missing-%' "
            "AND (results.round = ? OR abs(julianday(?) - julianday(results.date)) < ?)",
            *(pupil.id, row["text"], round_name, today(), recent_days),
        )
        audio, file = keys.get(row["id"]), str(corpus.path(row["file"]))
        return bool(takes) and not any(take["audio"] == audio or take["file"] == file for take in takes)

    def enter(
        self, corpus: Corpus, listing: Listing, hearings: Iterator[tuple[str, Hearing]], limit: float
    ) -> tuple[Corpus, dict[str, Result]]:
        """Enter every row. Return the corpus and each row's result, both with whatever a person has corrected."""
        rows, dates = corpus.rows(), read_dates(corpus)
        rounds = [
            row.get("round") or default
            for row, default in zip(rows, default_rounds(corpus, dates), strict=True)
        ]
        if not self.roster:
            with self.records.transaction():
                self._find_named_pupils(corpus, rounds, listing.keys)
        not_details = NOT_DETAILS | scored_columns(corpus.table)
        first_with: dict[str, str] = {}
        entered_rounds, results = set(), {}
        numbered = enumerate(hearings)
        while batch := list(islice(numbered, BATCH)):
            with self.records.transaction():
                for number, (id, hearing) in batch:
                    row, audio = rows[number], listing.keys.get(id, "")
                    if audio and first_with.setdefault(audio, id) != id:
                        self.duplicates[id] = first_with[audio]
                        self.readings[id] = self.readings[first_with[audio]]
                        results[id] = count_reading(hearing, limit)
                        continue
                    details = {name: cell for name, cell in row.items() if cell and name not in not_details}
                    details.setdefault("folder", posixpath.dirname(posixpath.normpath(row["file"])))
                    arrival = Arrival(
                        audio=audio,
                        label=id,
                        file=row["file"] and str(corpus.path(row["file"])),
                        limit=limit,
                        segment=corpus.segments[number],
                        pupil=self.pupils.get(id),
                        unmatched=self.unmatched.get(id, ""),
                        passage=add_passage(self.records, row.get("passage", ""), row.get("text", "")),
                        round=row.get("round", ""),
                        default_round=rounds[number],
                        date=dates[number],
                        details=details,
                    )
                    reading, results[id] = self._store(arrival, hearing)
                    entered_rounds.add(reading.round)
                    row |= {
                        name: cell for name, cell in self._corrected_cells(reading).items() if name in row
                    }
        self._expect_roster(entered_rounds, rounds_are_dates=any(dates) and not any(corpus.column("round")))
        return replace(corpus, table={name: [row[name] for row in rows] for name in corpus.table}), results

    def _store(self, arrival: Arrival, hearing: Hearing) -> tuple[Reading, Result]:
        """Enter one row, and return its reading in the records and the result to report for the row."""
        id = self.readings[arrival.label] = enter(self.records, arrival)
        store_hearing(self.records, id, arrival.passage, hearing)
        reading = recount(self.records, id)
        if reading.pupil != reading.given["pupil"] or load_pupil(self.records, reading.pupil).known:
            self.unmatched.pop(arrival.label, None)
        if reading.passage == reading.given["passage"] != arrival.passage:
            # The records keep an earlier passage for a row that now has none.
            return reading, count_reading(hearing, arrival.limit)
        return reading, reading.result

    def _expect_roster(self, rounds: set[str], rounds_are_dates: bool) -> None:
        """Expect the roster's pupils in these rounds. Where each day is a round, one reading on any day will do."""
        with self.records.transaction():
            if rounds_are_dates:
                expect(self.records, set(self.expected) - set(self.pupils.values()), [max(rounds)])
            else:
                expect(self.records, self.expected, rounds)

    def _corrected_cells(self, reading: Reading) -> dict[str, str]:
        """Return the cells of a row that a person has changed."""
        changed = {change.kind for change in reading.changes if not change.undone}
        now = {"round": reading.round, "date": reading.date}
        now |= {name: reading.details.get(name, "") for name in ("grade", "season", "passage")}
        cells = {name: cell for name, cell in now.items() if name in changed}
        if "passage" in changed:
            cells["text"] = self.records.get("passages", reading.passage)["text"]
        if reading.pupil != reading.given["pupil"]:
            pupil = load_pupil(self.records, reading.pupil)
            cells |= dict.fromkeys(READER_COLUMNS, "") | dict.fromkeys(ID_COLUMNS, pupil.code)
            cells |= dict.fromkeys(NAME_COLUMNS, pupil.title)
            cells |= {name: reading.details.get(name, "") for name in ("school", "class", "grade")}
        return cells

    def notes(self) -> list[str]:
        """Return a line for each row that could not be given to one pupil of its own."""
        lines = [
            f"No pupil for {id}: {cause}." for id, cause in self.unmatched.items() if id in self.readings
        ]
        lines += [
            f"{id} has the same audio as {first}, so the records and the report count it once."
            for id, first in self.duplicates.items()
        ]
        if self.erased:
            lines.append(
                f"Left out {counted(self.erased, 'recording')} by pupils who were erased. "
                "If one is another child of the same name, add her in the app first."
            )
        return lines
