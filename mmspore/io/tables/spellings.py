"""Names of isolates and compounds that may be one name, typed in two ways."""

import difflib
import logging
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator

import pandas as pd

from .cells import Table
from .roles import folded, names_control

log = logging.getLogger(__name__)

# In a shorter word one letter is no slip: "Extract A", "sdhB".
_LONG_WORD = re.compile(r"[^\W\d_]{6,30}")


def one_spelling(table: Table, names: pd.Series) -> pd.Series:
    """Names that differ only in case, extra spaces or a last full stop take the commonest form."""
    if names.name in ("replicate", "experiment"):
        names = names.str.replace(r"^(\d+)[.,]0$", r"\1", regex=True)
    spelt = [name for name, _ in Counter(names).most_common()]
    keys = {name: " ".join(folded(name).rstrip(".").split()) for name in spelt}
    firsts: dict[str, str] = {}
    for name, key in keys.items():
        if firsts.setdefault(key, name) != name:
            log.info("%s: %s '%s' is read as '%s'.", table.path, names.name, name, firsts[key])
    return names.map(keys).map(firsts)


def check_spellings(table: Table, frame: pd.DataFrame, column: str) -> None:
    """Blame names that would split a curve, or part it from its control, if they are one."""
    names = frame[column]
    uses = names[names != ""].value_counts()
    pairs = [*_alike_but_for_marks(list(uses.index))]
    if column in ("isolate", "compound") and "dose" in frame:
        pairs += [*_one_letter_apart(frame, column, uses), *_stray_controls(frame, column)]
    for usual, odd in list(dict.fromkeys(pairs))[:20]:
        table.check(
            names == odd,
            f"the {column} '{odd}' is much like '{usual}'. Spell them alike if they are one, "
            "or else make them plainly different.",
        )


def name_parts(name: str) -> tuple[str | int, ...]:
    """`bc` and 12, for `Bc-012`. A plus sign or a prime is a part, since it changes the meaning."""
    plain = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", folded(name)))
    parts = re.findall(r"\d{1,18}|[^\W\d_]+|[+'′*%]", plain)
    return tuple(int(part) if part.isdecimal() else part for part in parts)


def _alike_but_for_marks(names: list[str]) -> Iterator[tuple[str, str]]:
    """`Bc12` and `Bc-12`, or `B05.10` and `BO510`, but not `1-12` and `11-2`."""
    by_parts: dict[tuple, str] = {}
    bare = {name: re.sub(r"[\s_./–-]", "", folded(name)).replace("o", "0") for name in names}
    by_letters: dict[str, str] = {}
    for name in names:
        first = by_parts.setdefault(name_parts(name) or (name,), name)
        if first == name and re.search(r"[^\W\d]", name):
            first = by_letters.setdefault(bare[name], name)
            if all(re.search(r"\d[\W_]+\d", each) for each in (first, name)):
                continue
        if first != name:
            yield first, name


def _one_letter_apart(
    frame: pd.DataFrame, column: str, uses: pd.Series
) -> Iterator[tuple[str, str]]:
    """Two real names, such as geraniol and geranial, each have a dose series of their own."""
    alike = defaultdict(list)
    for name in uses.index:
        text = folded(name)
        letters = [at for word in _LONG_WORD.finditer(text[:100]) for at in range(*word.span())]
        for key in {text, *(text[:at] + text[at + 1 :] for at in letters)}:
            alike[key].append(name)
    samples = frame.filter(["dose", "replicate"])
    rows = frame.groupby(column).indices
    for usual, *others in alike.values():
        for odd in others:
            own, other = ({*samples.iloc[rows[n]].itertuples(index=False)} for n in (odd, usual))
            if 2 * len(own) < len(other) or not own & other:
                yield usual, odd


def _stray_controls(frame: pd.DataFrame, column: str) -> Iterator[tuple[str, str]]:
    """Names that occur only at dose 0, each after the tested name that it resembles."""
    doses = frame.groupby(column)["dose"].agg(["min", "max"])
    tested = {folded(name): name for name in doses.index[doses["max"] > 0]}
    strays = [name for name in doses.index[doses["max"] == 0] if name]
    strays = [name for name in strays if not any(map(names_control, name.split()))]
    for stray in strays[:100]:
        text = folded(stray)
        close = difflib.get_close_matches(text, tested, cutoff=0.6)
        close += [
            key for key in tested if min(len(text), len(key)) > 2 and (text in key or key in text)
        ]
        for name in map(tested.__getitem__, close):
            # Isolates are numbered alike, and one that failed to grow may have only its control.
            same_digits = sorted(re.findall(r"\d", name)) == sorted(re.findall(r"\d", stray))
            if column == "compound" or same_digits or doses["min"][name] > 0:
                yield name, stray
                break
