"""A pickle holds the model file's records, so no private class has a name to keep.

Each `Stored` part is a record of its own, so that pickle still finds the parts that are shared.
"""

from typing import Any

from ..heads.base import FIXED, is_head
from ..runtime import inputs
from ..runtime.services import Stored
from .errors import NewerFileError
from .forms.form import Form
from .records import build, forms, to_record


def reduce(part: Any) -> tuple[Any, ...]:
    form = form_for(type(part))
    fields = form.write(part)
    if form.tag != "non_linear_scorers":  # which holds another library's models
        fields = to_record(fields, is_left=lambda value: isinstance(value, Stored))
    if not is_head(part):
        return restore, (form.tag, dict(fields))
    known = {*fields, *FIXED}
    added = {
        name: value
        for name, value in vars(part).items()
        if (name[0] != "_" or name == inputs.ATTRIBUTE) and name not in known
    }
    return restore, (form.tag, dict(fields), None if type(part) is form.kind else type(part), added)


def restore(tag: str, fields: dict[str, Any], subclass: Any = None, added: Any = ()) -> Any:
    """Pickles name this function, so it keeps its place and its arguments for good."""
    if (form := form_tagged(tag)) is None:
        raise NewerFileError(f"This pickle has a part of type {tag!r}, from a newer manyclass.")
    vars(part := form.read(build(fields))).update(added)
    if subclass:
        object.__setattr__(part, "__class__", subclass)
    return part


def form_for(kind: type) -> Form:
    """A user's subclass has its parent's."""
    return next(form for base in kind.__mro__ for form in forms("unsaved") if form.kind is base)


def form_tagged(tag: str) -> Form | None:
    return next((form for form in forms("unsaved") if form.tag == tag), None)
