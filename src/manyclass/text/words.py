"""How a text is split into words. Saved models depend on these rules: a change needs a new tag."""

import re
import unicodedata
from collections.abc import Callable

# Besides the category Cf: variation selectors, fillers, and the stroke that stretches Arabic.
_UNREAD = re.compile(
    "[\u034f\u0640\u115f\u1160\u17b4\u17b5\u180b-\u180f\u3164\ufe00-\ufe0f\uffa0"
    "\U000e0100-\U000e01ef]"
)
_APOSTROPHES = "\u02b9\u02bb\u02bc"  # which Unicode counts as letters
_FIRST_PICTOGRAPH = "\U0001f000"
_UNIT_POWER = re.compile(r"(?<![^\W\d])(?:[kdcm]?m|ft|in|yd)[²³]", re.IGNORECASE)
# One case has these and the other lacks them: the dot of an i, and the accents of Greek.
_MARKS_OF_ONE_CASE = re.compile(
    "[\u0300-\u0344]"  # first, so that the search can skip to a mark
    "(?:(?<=[ij]\u0307)|(?<=i[\u0323\u0328]\u0307)|(?<=[\u03b1-\u03c9].)[\u0300-\u0344]*)"
)
_BEFORE_LETTERS = re.compile(r" [^\w ]+")


class Translation(dict[int, str]):
    """A table for `str.translate`, which works each character out when it is first met."""

    def __init__(self, rule: Callable[[str], str]) -> None:
        self._rule = rule

    def __missing__(self, point: int) -> str:
        return self.setdefault(point, self._rule(chr(point)))


def normalised(text: str) -> str:
    """Return the text in one case and one form, with spaces between its words and nothing else."""
    if text.isascii():
        return text.lower().translate(_SPACING)
    if "²" in text or "³" in text:
        text = _UNIT_POWER.sub(lambda unit: unicodedata.normalize("NFKC", unit[0]), text)
    text = _MARKS_OF_ONE_CASE.sub("", unicodedata.normalize("NFD", text.translate(_SPELLING)))
    spaced = unicodedata.normalize("NFC", text).translate(_SPACING)
    return _BEFORE_LETTERS.sub(_without_marks, " " + spaced)


def _without_marks(start: re.Match[str]) -> str:
    """A mark that has no letter to sit on would join the next word."""
    return "".join(point for point in start[0] if unicodedata.category(point)[0] != "M")


def _spelled(character: str) -> str:
    """Return its plain small letters. A sign's are set apart, so that ™ joins no brand."""
    category = unicodedata.category(character)
    if category == "Cf" or _UNREAD.match(character):
        return ""
    plain = unicodedata.normalize("NFKD", character)
    if plain.isalnum() and unicodedata.decomposition(character).startswith("<sub>"):
        return plain  # as in CO₂
    if plain.startswith(" ") and len(plain.split()) == 1:
        return " "  # an accent by itself, often typed for an apostrophe
    is_sign = (
        category[0] == "S" or category in ("No", "Nl") or (category == "Lm" and plain.isupper())
    )
    # I is the capital of both i and the Turkish dotless i, so those must be one letter.
    folded = plain.casefold().replace("\u0131", "i")
    return f" {folded} " if is_sign and plain != character else folded


def _spaced(character: str) -> str:
    category = unicodedata.category(character)
    # Emoji and ideographs that are newer than this Python must be read as a later one reads them.
    is_newer = category == "Cn" and character >= _FIRST_PICTOGRAPH
    is_symbol = category[0] == "S" or category == "Co" or character == "#" or is_newer
    is_east_asian = category[0] in "LN" and unicodedata.east_asian_width(character) == "W"
    if is_symbol or is_east_asian:
        return f" {character} "
    is_in_word = category[0] in "LN" or category in ("Mn", "Mc", "Cn")
    return character if is_in_word and character not in _APOSTROPHES else " "


_SPELLING = Translation(_spelled)
_SPACING = Translation(_spaced)
