"""The ways in which a printed word may be said aloud, spelt in a to z and apostrophes."""

import itertools
import re
import unicodedata

from anyascii import anyascii
from num2words import num2words

MAX_FORMS = 12
ABBREVIATIONS = {
    "mr": ["mister"],
    "mrs": ["missus", "misses"],
    "ms": ["miz", "miss"],
    "dr": ["doctor", "drive"],
    "st": ["saint", "street"],
    "mt": ["mount"],
    "prof": ["professor"],
    "jr": ["junior"],
    "sr": ["senior"],
    "rd": ["road"],
    "vs": ["versus"],
    "etc": ["et cetera"],
    "ok": ["okay", "o k"],
    "tv": ["t v", "tee vee"],
    "km": ["kilometers", "kilometer"],
    "cm": ["centimeters", "centimeter"],
    "kg": ["kilograms", "kilogram"],
}
SYMBOLS = {"&": ["and"], "%": ["percent", "per cent"], "+": ["plus"], "=": ["equals"], "°": ["degrees"]}
CURRENCIES = {
    "$": ("dollar", "cents"),
    "£": ("pound", "pence"),
    "€": ("euro", "cents"),
    "₹": ("rupee", "paise"),
}
FRACTIONS = {
    "1/2": ["one half", "a half", "half"],
    "1/4": ["one quarter", "a quarter"],
    "3/4": ["three quarters"],
}
ROMAN = "II III IV V VI VII VIII IX X XI XII XIII XIV XV XVI XVII XVIII XIX XX".split()
LETTER_NAMES = (
    "ay,bee,see,dee,ee,ef,gee,aitch,eye,jay,kay,el,em,en,oh,pee,cue,are,es,tee,you,vee,double you,ex,why,zee"
).split(",")
NUMBER = r"\d+(?:,\d{2,3})*(?:\.\d+)?"
PIECES = re.compile(
    rf"(?P<money>[$£€₹]{NUMBER})|(?P<ordinal>\d+)(?:st|nd|rd|th)\b|(?P<clock>\d\d?:\d\d)|(?P<decade>\d+0)'?s\b"
    rf"|(?P<fraction>\b(?:1/2|1/4|3/4)\b)|(?P<number>{NUMBER})|(?P<word>[a-z]+(?:'[a-z]+)*)|(?P<symbol>[&%+=°])"
)


def spoken_forms(printed: str) -> tuple[str, ...]:
    """Return the ways of saying a printed word, the likeliest first. Bare punctuation has none."""
    plain = re.sub(r"^ and ", "", "".join(map(_transliterate, printed)))
    bare = re.sub(r"^\W+|\W+$", "", plain)
    if bare in ROMAN and len(bare) > 1:
        number = str(ROMAN.index(bare) + 2)
        return f"the {_words(number, 'ordinal')}", _words(number)
    if re.fullmatch(r"([A-Za-z]\.)+[A-Za-z]", bare):
        return _letter_names(bare.lower()), bare.lower().replace(".", " ")
    matches = list(PIECES.finditer(plain.lower()))
    is_code = {"word", "number"} <= {match.lastgroup for match in matches}  # Such as "B12" or "EM398".
    pieces = []
    for match in matches:
        kind, piece = str(match.lastgroup), match[match.lastindex or 0]
        ways = _forms_of_piece(kind, piece)
        if is_code and kind == "word" and len(piece) <= 3:
            ways = [*ways, _letter_names(piece)]
        pieces.append(ways)
    forms = itertools.islice(itertools.product(*pieces), MAX_FORMS)
    return tuple(dict.fromkeys(" ".join(form) for form in forms if form))


def _letter_names(letters: str) -> str:
    return " ".join(LETTER_NAMES[ord(letter) - ord("a")] for letter in letters if letter.isalpha())


def _transliterate(character: str) -> str:
    if character in "´`":
        return "'"
    if character in "½¼¾":
        return f" and {anyascii(character)}"
    # A picture or a bullet is not read aloud, though anyascii has a name for it.
    return character if unicodedata.category(character).startswith("S") else anyascii(character)


def _forms_of_piece(kind: str, piece: str) -> list[str]:
    """Return the ways of saying one match of `PIECES`, where `kind` is the name of the group that matched."""
    match kind:
        case "word":
            return ABBREVIATIONS.get(piece, [piece])
        case "symbol":
            return SYMBOLS[piece]
        case "fraction":
            return FRACTIONS[piece]
        case "ordinal":
            return [_words(piece, "ordinal")]
        case "decade":
            return [re.sub("y$", "ie", _number(piece)[0]) + "s"]
        case "clock":
            hours, minutes = piece.split(":")
            if minutes == "00":
                ends = ["o'clock", ""]
            elif minutes < "10":
                ends = [f"oh {_words(minutes)}"]
            else:
                ends = [_words(minutes)]
            return [f"{_words(hours)} {end}".strip() for end in ends]
        case "money":
            unit, small = CURRENCIES[piece[0]]
            whole, _, part = piece[1:].partition(".")
            amounts = [f"{amount} {unit}{'' if whole == '1' else 's'}" for amount in _cardinal(whole)]
            if not part.strip("0"):
                return [*amounts, _words(whole)]  # The bare number is for cases like "$5 million".
            change = _words(part.ljust(2, "0"))
            joined = [
                f"{amounts[0]} and {change} {small}",
                f"{amounts[0]} {change}",
                f"{_words(whole)} {change}",
            ]
            return [f"{change} {small}", *joined] if whole == "0" else joined
    return _number(piece)


def _number(piece: str) -> list[str]:
    whole, _, decimals = piece.partition(".")
    if decimals:
        return [f"{form} point {_digits(decimals)}" for form in _cardinal(whole)]
    if len(whole) > 1 and whole.startswith("0"):
        return [_digits(whole), _digits(whole).replace("zero", "oh")]
    if not whole.isdigit():
        return _cardinal(whole)
    year = [_words(whole, "year")] if len(whole) == 4 and 1100 <= int(whole) < 2100 else []
    date = [_words(whole, "ordinal")] if len(whole) < 3 and 0 < int(whole) <= 31 else []
    if len(whole) < 3:
        return _cardinal(whole) + date
    # A room, bus or telephone number is said digit by digit, or in pairs.
    digits = [_digits(whole), _digits(whole).replace("zero", "oh"), _pairs(whole)]
    if len(whole) > 4 and not whole.endswith("00"):
        return digits + _cardinal(whole)
    return year + _cardinal(whole) + digits


def _pairs(digits: str) -> str:
    """Spell out digits in pairs, such as "three sixty five" for 365."""
    odd = len(digits) % 2
    pairs = re.findall("..", digits[odd:])
    words = [_digits(pair).replace("zero", "oh") if pair[0] == "0" else _words(pair) for pair in pairs]
    return f"{_digits(digits[:odd])} {' '.join(words)}".strip()


def _cardinal(digits: str) -> list[str]:
    full = _words(digits)
    return list(dict.fromkeys([full.replace(" and ", " "), full, re.sub("^one (?=[htm])", "a ", full)]))


def _digits(digits: str) -> str:
    return " ".join(_words(digit) for digit in digits if digit.isdigit())


def _words(digits: str, kind: str = "cardinal") -> str:
    if len(digits) > 20:
        return _digits(digits)
    return " ".join(re.findall("[a-z]+", num2words(int(digits.replace(",", "")), to=kind)))
