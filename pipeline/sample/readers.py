"""What each synthetic reader says: the passages, and the slips and pauses scripted into them."""

from dataclasses import dataclass

import numpy as np

# A word after a slash is what a reader says on getting that word wrong.
PASSAGES = {
    "kite": "Nina made a kite/kitten from an old map. When the wind/window came, it climbed/clapped over "
    "the barn and pulled hard on the string/spring. She held on with both/bath hands and laughed.",
    "frog": "A small green frog/fog lives under our steps. He sleeps/slips all day, but at night he "
    "sings/sinks very loudly. My brother/bottle wants to catch him, and I want to leave/love him alone.",
    "bread": "Grandpa bakes bread/beard every Sunday morning. First he mixes/misses the flour, then he "
    "waits/wants for the dough to rise. The whole house/horse smells warm, so nobody stays/stops in bed.",
    "boat": "Two friends built a boat/boot out of boxes. They carried/cried it down to the pond, where it "
    "floated/flooded for one minute. Then it sank/snack, and they walked home with wet shoes/shows.",
    "snow": "Snow fell softly/safely while the town was asleep. By morning, the road/red had vanished. Omar "
    "found/fond some tiny tracks/trucks near the gate and followed them into the garden/golden.",
    "lamp": "The lights went out during dinner/dancer. Mother found a lamp/lump, and we made shadows/shadow "
    "on the wall. My rabbit/robot looked like a duck, but everyone/every clapped for it anyway.",
}


@dataclass(frozen=True)
class Said:
    """One spoken word."""

    word: str
    index: int  # The index of the passage word that it is an attempt at.
    pause: float  # The silence added after it, in seconds.
    mark: str  # The punctuation that the synthesiser is given after it.


def printed(passage: str) -> list[str]:
    """Return the words of the named passage as they are printed, with their punctuation."""
    return [_forms(token)[0] + _mark(token) for token in PASSAGES[passage].split()]


def script(passage: str, skill: float, random: np.random.Generator) -> list[Said]:
    """Return a random reading of the named passage. A lower `skill` (0 to 1) gives more slips and hesitations."""
    tokens = PASSAGES[passage].split()
    trouble = 1 - skill
    said = []
    for index, token in enumerate(tokens):
        forms, mark = _forms(token), _mark(token)
        inside = 0 < index < len(tokens) - 1
        if inside and not mark and len(forms) == 1 and random.random() < 0.07 * trouble:
            continue  # The reader skips this word.
        word = forms[-1] if inside and random.random() < 0.4 * trouble else forms[0]
        if inside and word == forms[0] and random.random() < 0.08 * trouble:
            # The reader says this word twice.
            said.append(Said(word, index, random.uniform(0.2, 0.5), ","))
        if mark and random.random() > 0.4 * trouble:
            said.append(Said(word, index, random.uniform(0.2, 0.4) * (2 if mark == "." else 1), mark))
        elif not mark and random.random() < 0.4 * trouble**1.5:
            said.append(Said(word, index, random.uniform(0.25, 0.4 + 0.9 * trouble), ","))
        else:
            said.append(Said(word, index, 0.0, ""))
    return said


def _mark(token: str) -> str:
    return token[-1] if token[-1] in ".," else ""


def _forms(token: str) -> list[str]:
    return token.rstrip(".,").split("/")
