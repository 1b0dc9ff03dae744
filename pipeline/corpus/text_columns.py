"""Reading and checking a corpus's `text`, `transcript` and `words` columns."""

from orfkit.cache import OrfkitError
from orfkit.cache.listing import Listing
from orfkit.pipeline.corpus.sources import Corpus
from orfkit.pipeline.corpus.word_times import WordTimes
from orfkit.pipeline.reading.annotation import Annotation, TimedWord

MAX_WORDS = 10_000
MAX_WORD_LENGTH = 200


def read_annotations(corpus: Corpus, earlier: Listing) -> dict[str, Annotation]:
    """Map each recording's id to its passage text, transcript and word times.

    If a file of word times no longer exists, the times stored in the `earlier` listing are used.
    """
    earlier_cells = earlier.column("words")
    times = WordTimes(corpus)
    annotations = {}
    columns = map(corpus.column, ("id", "text", "transcript", "words"))
    for row, (id, text, transcript, words) in enumerate(zip(*columns, strict=True)):
        for column, cell in (("text", text), ("transcript", transcript)):
            check_length(cell, f"{corpus.source}: the `{column}` of '{id}'")
        path = corpus.path(words.replace("\\", "/"))
        timed: list[TimedWord] = []
        if words and path.is_file():
            timed = times.read(path, row)
        elif words and earlier_cells.get(id) == words:
            timed = [(word, start, end) for word, start, end in earlier.timed.get(id, [])]
        elif words:
            raise OrfkitError(
                f"{corpus.source}: the `words` of '{id}' names {path}, which is not there. Give the path of a "
                "TextGrid or CTM file, relative to the manifest."
            )
        annotations[id] = Annotation(text, transcript, tuple(timed))
    return annotations


def check_length(text: str, where: str) -> None:
    """Raise `OrfkitError` if a text has too many words, or too long a word. The message starts with `where`."""
    words = text.split(maxsplit=MAX_WORDS)
    if len(words) > MAX_WORDS or max(map(len, words), default=0) > MAX_WORD_LENGTH:
        raise OrfkitError(
            f"{where} has more than {MAX_WORDS:,} words, or a word of more than {MAX_WORD_LENGTH} characters. "
            "Give only the passage that was read."
        )
