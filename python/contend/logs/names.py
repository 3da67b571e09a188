"""Finds a name among those of a table."""

import re
import unicodedata
from collections.abc import Sequence

OPERATORS = "-+*/%^<>=!~&|"


def plain(name: str) -> str:
    """The form in which names match loosely: `Angle (rad)` is `angle_rad`, and `x'` is `x_prime`."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"[\W_]+", "_", re.sub("['\u2019\u2032]", "_prime_", folded)).strip("_")


def exactly(name: str, names: Sequence[str]) -> list[int]:
    """The place of that name, if it is there."""
    return _only(name, names, [place for place, other in enumerate(names) if other == name])


def matching(name: str, names: Sequence[str]) -> list[int]:
    """The place of that name, or the places of `name_0`, `name_1`, ...; as written, or else loosely."""
    # A loose name may leave a sign out, but not add one: `-cost` is not `cost`.
    loose = [
        plain(other) if all(other.count(sign) >= name.count(sign) for sign in OPERATORS) else ""
        for other in names
    ]
    for wanted, forms in ((name, names), (plain(name), loose)):
        if same := [place for place, form in enumerate(forms) if form and form == wanted]:
            return _only(name, names, same)
        family: dict[int, list[int]] = {}
        for place, form in enumerate(forms):
            if wanted and (numbered := re.fullmatch(rf"{re.escape(wanted)}[_ ]?(\d+)", form)):
                family.setdefault(int(numbered[1]), []).append(place)
        if family:
            return [_only(name, names, family[number])[0] for number in sorted(family)]
    return []


def _only(name: str, names: Sequence[str], places: list[int]) -> list[int]:
    if len(places) > 1:
        raise ValueError(f"{name!r} could be any of the columns {[names[place] for place in places]}")
    return places
