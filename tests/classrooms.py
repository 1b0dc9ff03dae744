"""A small school for tests: its roster, two rounds of recordings, and `orfkit serve` as a real process."""

import http.client
import json
import re
import shutil
import subprocess
from pathlib import Path
from urllib.parse import urlencode, urlsplit

from corpora import ORFKIT, read_rows, wait_until, write_rows

from orfkit import pipeline
from orfkit.pipeline.classroom.records.database import Records
from orfkit.pipeline.classroom.records.readings import load_reading, word_list_checksum
from orfkit.pipeline.paths import SAMPLE

HOSTILE = "<img src=x onerror=alert(1)>=SUM(A1)"
ROWS = {row["id"]: row for row in read_rows(SAMPLE)}
ROSTER = [
    {"ID": "101", "Name": "Quixley Zarbonne", "School": "Oak", "Grade": "2"},
    {"ID": "102", "Name": "Zoë Müller", "School": "oak", "Grade": "2"},
    {"ID": "103", "Name": HOSTILE, "School": "Elm", "Grade": "4"},
    {"ID": "104", "Name": "Ivy Absent", "School": "Elm", "Grade": "2"},
]
# Quixley improves and 103 does not. Zoë reads three passages in winter.
RECORDINGS = {
    "fall/Quixley Zarbonne": "reader08-frog",
    "fall/muller_zoe": "reader06-kite",
    "fall/103": "reader05-kite",
    "winter/101_Quixley": "reader01-kite",
    "winter/Zoe Muller/a": "reader06-frog",
    "winter/Zoe Muller/b": "reader10-kite",
    "winter/Zoe Muller/c": "reader03-lamp",
    "winter/103": "reader07-kite",
}


def audio(name):
    return SAMPLE.parent / ROWS[name]["file"]


def copy(name, to):
    Path(to).parent.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copyfile(audio(name), to))


def lay_out():
    """Write the roster, the passages and the recordings into the working folder."""
    write_rows("roster.csv", ROSTER)
    Path("passages").mkdir()
    for path, name in RECORDINGS.items():
        copy(name, f"{path}.opus")
        Path(f"passages/{ROWS[name]['passage']}.txt").write_text(ROWS[name]["text"])


def score_round(name, **options):
    return pipeline.score(
        name, **{"text": "passages", "roster": "roster.csv", "round": name, "season": name} | options
    )


def reading_called(label):
    with Records("work/classroom") as records:
        return load_reading(records, records.value("SELECT max(id) FROM readings WHERE label = ?", label))


def traces_of(name):
    """Every path under work/ that holds this name, in its bytes or in its own name."""
    paths = Path("work").rglob("*")
    return [
        p
        for p in paths
        if name in str(p).lower() or (p.is_file() and name.encode() in p.read_bytes().lower())
    ]


class Server:
    def __init__(self, *arguments, port=0, prefix=()):
        command = [*prefix, ORFKIT, "serve", "--port", str(port), *arguments]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        self.address = re.search(r"http\S+", self.process.stdout.readline())[0]
        self.port, self.root = urlsplit(self.address).port, urlsplit(self.address).path

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()

    def ask(self, path, form=None, method=None, headers=(), body=None):
        """Return the status and the text. A path that starts with a slash does not get the secret."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        sent = {"Content-Type": "application/x-www-form-urlencoded"} if form else {}
        path = path if path.startswith("/") else self.root + path
        method = method or ("POST" if form or body is not None else "GET")
        connection.request(method, path, urlencode(form) if form else body, sent | dict(headers))
        response = connection.getresponse()
        text = response.read().decode(errors="replace")
        connection.close()
        return response.status, text

    def mark(self, reading, word, value="misread"):
        form = {
            "kind": "mark",
            "value": value,
            "word": word,
            "word_list": word_list_checksum(reading.hearing),
        }
        return self.ask(f"readings/{reading.id}/changes", form)

    def scored(self, id):
        """Wait until a reading has been scored, and return it."""
        wait_until(lambda: "html" in json.loads(self.ask(f"readings/{id}/body")[1]), pause=0.2)
        with Records("work/classroom") as records:
            return load_reading(records, id)
