"""The hierarchy that a list's codes show by themselves, as 2221 lies under 222."""

import re
from collections.abc import Collection


def parents_by_prefix(codes: Collection[str]) -> dict[str, str]:
    """Return each code's longest prefix in the list, or nothing unless the whole list nests so."""
    if _counts(codes):
        return {}
    # Some lists give all codes one length, and pad a heading with zeros: 11-0000 is over 11-1000.
    is_padded = len(set(map(len, codes))) == 1
    stems = {re.sub(r"[0\W]+$", "", code) if is_padded else code: code for code in codes}
    if len(stems) < len(codes):
        return {}
    parents, roots = {}, []
    for stem in stems:
        prefixes = (stem[:end] for end in range(len(stem) - 1, 0, -1))
        if prefix := next((prefix for prefix in prefixes if prefix in stems), None):
            parents[stem] = stems[prefix]
        else:
            roots.append(stem)
    # A code with no parent, but as long as one that has, shows that prefixes are a coincidence.
    nests = parents and max(map(len, roots)) < min(map(len, parents))
    if not nests or not all(re.search(r"\d", stem) for stem in parents):
        return {}
    return {stems[stem]: parent for stem, parent in parents.items()}


def _counts(codes: Collection[str]) -> bool:
    """Whether they only number the entries, as 1 to 120 or T1 to T40 do, perhaps with gaps."""
    parts = [re.fullmatch(r"(\D*)(\d{1,18})", code) for code in codes]
    if len({part and part[1] for part in parts}) != 1 or not all(parts):
        return False
    numbers = {int(part[2]) for part in parts if part}
    return 2 * len(numbers) > max(numbers) - min(numbers) + 1
