"""Passages as teachers have them: examiners' sheets, plays, word lists, Word documents and PDFs."""

import textwrap
from pathlib import Path

import docx
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from performances import READ, TEXT, errors, perform

from orfkit.cache import OrfkitError
from orfkit.pipeline.corpus.passage_files import read_passages
from orfkit.pipeline.reading.annotation import Annotation
from orfkit.pipeline.reading.read_along import read_along
from orfkit.pipeline.reading.text.language import is_english
from orfkit.pipeline.reading.text.passage import parse_passage
from orfkit.pipeline.sample.readers import PASSAGES, printed

LINES = [
    "The small frog sleeps all",
    "day. At night he sings very",
    "loudly, and my brother wants",
    "to catch him.",
]


def lined(pattern, numbers):
    return "\n".join(pattern.format(line=line, n=n) for line, n in zip(LINES, numbers, strict=True))


def counted_words(text):
    return [word.printed for word in parse_passage(text).words if not word.optional]


SHEETS = {
    "counts after a tab": lined("{line}\t{n}", [5, 11, 16, 19]),
    "counts after a space": lined("{line} {n}", [5, 11, 16, 19]),
    "counts in brackets": "The Frog\n\n" + lined("{line} ({n})", [5, 11, 16, 19]),
    "counts that include the title": "The Frog\n" + lined("{line} [{n}]", [7, 13, 18, 21]),
    "counts in one line": lined("{line} ({n})", [5, 11, 16, 19]).replace("\n", " "),
    "counts before each line": lined("{n} {line}", [0, 5, 11, 16]),
    "counts before and including each line": lined("{n}\t{line}", [5, 11, 16, 19]),
    "each line's own count": lined("{line}\t{n}", [5, 6, 5, 3]),
    "a miscount": lined("{line}\t{n}", [5, 12, 17, 20]),
    "line numbers": lined("{n} {line}", [1, 2, 3, 4]),
    "every second line's number": lined("{n}\t{line}", ["", 2, "", 4]),
    "numbers on both sides": "\n".join(f"{i + 1}. {LINES[i]}  {n}" for i, n in enumerate([5, 11, 16, 19])),
    "a form": f"Student: _____ Date ../../..\nLevel B, Passage 12\n\nThe Frog\nWritten by A. N. Other\n\n{TEXT}\n"
    "Errors ___ WCPM ___\n© 2026 Example Press\n- 2 -",
    "a footer inside a sentence": "\n".join([*LINES[:2], "Page 1 of 2", "\fName: Sam Lee", *LINES[2:]]),
    "two headings": f"Hill School\nReading Check\n\nThe Frog\n\n{TEXT}\n\nby Ann Writer",
    "hyphens": TEXT.replace("brother", "broth-\ner")
    .replace("loudly", "loud\u00ad\nly")
    .replace("very", "ve- ry"),
    "a play": "The Frog\nCharacters: Sam, Big Sister\n\n[A garden]\nSam: The small frog sleeps all day. [yawns]\n"
    "Big Sister (softly): At night he sings very loudly,\nSam: and my brother\nwants to catch him.",
}


@pytest.mark.parametrize("kind", SHEETS)
def test_a_sheet_has_the_words_of_its_plain_text(kind):
    words = parse_passage(SHEETS[kind]).words
    assert [(w.printed, w.break_after) for w in words] == [
        (w.printed, w.break_after) for w in parse_passage(TEXT).words
    ]


@given(
    st.integers(25, 90),
    st.sampled_from(["{line}\t{n}", "{line} ({n})", "{line} {n}"]),
    st.permutations(list(PASSAGES)),
)
@example(36, "{line}\t{n}", ["kite", "frog", "boat", "bread", "snow", "lamp"])
def test_running_counts_go_at_any_width_and_the_storys_own_numbers_stay(width, pattern, order):
    words = [word for name in order for word in [*printed(name), "Ann", "is", "7", "and", "has", "100"]] + [
        "hens."
    ]
    lines, total = [], 0
    for line in textwrap.wrap(" ".join(words), width):
        total += len(line.split())
        lines.append(pattern.format(line=line, n=total))
    assert counted_words("\n".join(lines)) == words


@pytest.mark.parametrize(
    "text",
    [
        "By the river\nstood a mill. It was old.",
        "By Monday\nthe snow had gone. We were sad.",
        "Mom said:\nCome here. Dad said: No.",
        "Mom said: Come here.\nDad said: Stay there.\nMom said: Please.",
        "Tom ran fast (he was 10) and won (by a mile).",
        "Tom ran fast because he was 10\nand Ann was slow as she was 6\nso he won.",
        "It was the year of the flood,\n1999. We moved house.",
        "Name the dog.\nTime to go.\nPage 4 was torn.",
        "Sam ran to the shop\nand he saw\nMr Day\nand his dog.",
        "Cat\nDog\nSun\nHat",
        "name\ntime\npage\nword",
        "cat\n\ndog\n\nsun",
        "Sig Vaj Tob\nLut Des Mip\nNol Kez Ruv",
        "sig  vaj\n\nlut  des  mip\n\nnol  kez  ruv",
        "I\nthe\nand\nsaid",
    ],
)
def test_ordinary_prose_and_word_lists_are_untouched(text):
    assert counted_words(text) == text.split() and not parse_passage(text).left_out


def test_a_hyphenated_word_across_a_line_keeps_its_hyphen():
    assert counted_words("He is well-\nknown in pre- and post-war Anglo-\nSaxon art.") == (
        "He is well-known in pre- and post-war Anglo-Saxon art.".split()
    )


@pytest.mark.parametrize("heading", ["Word List A\n\n", "Nonsense words\n", "Words\n\n"])
def test_a_list_may_still_have_a_title(heading):
    assert counted_words(heading + "sig\nvaj\ntob\nlut") == ["sig", "vaj", "tob", "lut"]


@pytest.mark.parametrize("source", ["audio", "transcript"])
@pytest.mark.parametrize(
    ("doubtful", "said"),
    [("[points up]", "points up"), ("\n\nPart Two\n\n", "part two"), ("(42)", "forty two")],
)
def test_doubtful_text_may_be_read_or_not(doubtful, said, source):
    def read(words, text):
        transcript = words if source == "transcript" else ""
        return read_along(perform(words)[0], 1e6, Annotation(text, transcript))

    text = TEXT.replace("At night", f"{doubtful} At night")
    plain, skipped, spoken = (
        read(READ, TEXT),
        read(READ, text),
        read(READ.replace("at n", f"{said} at n"), text),
    )
    assert skipped.measures == pytest.approx(plain.measures, nan_ok=True)
    assert set(errors(skipped).values()) == {"optional"}
    assert errors(spoken) == {} and spoken.measures["words_correct"] == 19 + len(doubtful.split())


@pytest.mark.parametrize(
    "said", ["e m three nine eight five seven seven one", "em three ninety eight fifty seven seventy one"]
)
def test_a_code_that_is_read_correctly_keeps_its_sentence(said):
    reading = read_along(
        perform(f"we took bus {said} to town")[0], 1e6, Annotation("We took bus EM3985771 to town.")
    )
    assert errors(reading) == {} and reading.measures["words_correct"] == 6


def test_the_title_and_paragraphs_are_kept():
    passage = parse_passage(
        f"# The Frog\n\n{LINES[0]}\nday.\n\nAt night he sings. We all hear him\nsing.\nI love it."
    )
    assert passage.heading == ("The Frog",)
    assert [word.printed for word in passage.words if word.starts_paragraph] == ["The", "At", "I"]


@pytest.mark.parametrize(
    "text",
    [
        "Nina hizo una cometa con un mapa viejo. Cuando llegó el viento, subió sobre el granero.",
        "Mi mama me ama. Mi papa me da un oso.",
        "casa perro gato mesa libro agua escuela",
        "Je suis un petit chat. Il a un ami.",
        "De kat is in de tuin. Hij is moe.",
        "Juma anapenda kusoma vitabu. Kila siku anaenda shuleni.",
        "एक छोटा मेंढक",
    ],
)
def test_other_languages_get_a_problem_and_no_wcpm(text):
    reading = read_along(perform(READ)[0], 1e6, Annotation(text))
    assert "not English" in reading.problem and len(reading.words["word"]) == 0
    assert reading.measures["words_per_minute"] > 60


@pytest.mark.parametrize(
    "text",
    [
        "Wanjiru and Kipchoge went to Nakuru. Achieng ate ugali and sukuma wiki.",
        "José ate tacos. María ate tamales. Abuela made pozole.",
        "NILA LOVES NEWS",
        "banana piano radio tomato potato animal",
        "sig vaj tob lut des mip nol kez",
        "ut dif mab zek wog. pid lom sep.",
        "dreef bremick fornalask plofent smuncrit pelnador",
        "a b c d e f g",
    ],
)
def test_local_names_word_lists_and_nonsense_words_are_english(text):
    assert is_english(text)


def write_pdf(path, lines):
    figure = Figure()
    for row, line in enumerate(lines):
        figure.text(0.1, 0.9 - row / 15, line)
    figure.savefig(path)


def test_a_folder_of_word_documents_pdfs_and_text_files(caplog):
    Path("passages/week 2").mkdir(parents=True)
    document = docx.Document()
    document.sections[0].footer.paragraphs[0].text = "Hill School reading check"
    document.add_heading("Who sings?")
    document.add_paragraph("by Ann Writer")
    for row, line, count in zip(document.add_table(4, 2).rows, LINES, [5, 11, 16, 19], strict=True):
        row.cells[0].text, row.cells[1].text = line, str(count)
    document.save("passages/word.docx")
    write_pdf(
        "passages/week 2/print.pdf",
        ["The Frog", *"\n".join(LINES).replace("loudly", "loud-\nly").splitlines(), "Page 1"],
    )
    Path("passages/plain").write_text(TEXT)
    Path("passages/old.doc").touch()
    Path("passages/~$word.docx").touch()
    passages = read_passages(Path("passages"))
    assert {name: counted_words(text) for name, text in passages.items()} == dict.fromkeys(
        ["word", "print", "plain"], TEXT.split()
    )
    assert "not read as passages: old.doc." in caplog.text


def test_a_scanned_pdf_is_named():
    write_pdf("scan.pdf", [])
    with pytest.raises(OrfkitError, match=r"scan\.pdf: holds no text"):
        read_passages(Path("scan.pdf"))
