"""The user's own functions and classes: naming them, importing them, and placing their errors."""

import pkgutil
import re
import sys
import traceback
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import PlainSerializer, ValidatorFunctionWrapHandler, WrapValidator

from whymake.spec.assets import PACKAGE
from whymake.spec.errors import StudyError, did_you_mean

_LONGEST = 300


class Given(str):
    """The dotted name of an object that was handed over in Python, with the object itself.

    Whatever stores the settings stores only the name, so results open without the code.
    """

    value: Any

    @classmethod
    def of(cls, value: Any) -> Self:
        known = value.func if isinstance(value, partial) else value
        known = known if hasattr(known, "__qualname__") else type(known)
        name = cls(f"{known.__module__}.{known.__qualname__}")
        name.value = value
        return name


def _name(value: Any, as_text: ValidatorFunctionWrapHandler) -> str:
    if isinstance(value, Given):
        return value
    return Given.of(value) if is_code(value) else as_text(value).strip()


Code = Annotated[str, WrapValidator(_name), PlainSerializer(str, str, when_used="json")]
"""A dotted name or, from Python, the object itself."""


def is_code(value: Any) -> bool:
    """A function, a class, or a scikit-learn estimator."""
    return callable(value) or hasattr(value, "fit")


def imported(name: str) -> Any:
    """The object of this name, or an error that says why there is none."""
    if isinstance(name, Given):
        return name.value
    head = f"`{name}` cannot be imported."
    if not re.fullmatch(r"\w+(\.\w+)*[.:]\w+", name) or name.endswith(".py"):
        raise StudyError(
            f"{head} Give a module and a name in it, such as `my_module.estimate` for `estimate` "
            "in my_module.py."
        )
    home, last = re.split(r"[.:](?=\w+$)", name)
    try:
        # With a colon, an error in the module is not taken for a missing attribute.
        module = pkgutil.resolve_name(f"{home}:")
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and f"{home}.".startswith(f"{error.name}."):
            file = str(error.name).replace(".", "/")
            beside = [path.stem for path in Path().glob("*.py")]
            raise StudyError(
                f"{head} There is no {file}.py in the study's folder, and no such package is "
                f"installed.{did_you_mean(file, set(beside) - {file})}"
            ) from None
        raise StudyError(f"{head} Its module raised {described(error)}") from None
    if hasattr(module, last):
        return getattr(module, last)
    hint = did_you_mean(last, dir(module))
    if not (hint or is_own(module)):
        hint = f" `{home}` is an installed module, so a file of yours needs another name."
    raise StudyError(f"{head} `{home}` has no `{last}`.{hint}")


def is_own(value: Any) -> bool:
    """Whether a module, function or class is the user's, and no part of an installed package."""
    name = getattr(value, "__module__", None) or getattr(value, "__name__", "")
    if name.partition(".")[0] in sys.stdlib_module_names:
        return False
    return is_own_file(getattr(sys.modules.get(name), "__file__", None) or "")


def is_own_file(file: str) -> bool:
    path = Path(file)
    return not (
        {"site-packages", "dist-packages"} & set(path.parts)
        or path.is_relative_to(PACKAGE)
        or path.is_relative_to(Path(traceback.__file__).parent)
        or file.startswith("<frozen")
    )


def described(error: BaseException) -> str:
    """An error in one line, with the last line of the user's code on the way to it."""
    text, place = str(error), ""
    if isinstance(error, SyntaxError) and error.filename:
        text, place = error.msg, f" ({Path(error.filename).name}, line {error.lineno})"
    else:
        for frame, line in traceback.walk_tb(error.__traceback__):
            file = frame.f_code.co_filename
            # Compiled libraries name their sources by relative paths.
            if is_own_file(file) and not file.endswith((".pyx", ".pxi", ".pxd", "<string>")):
                place = f" ({Path(file).name}, line {line})"
    first = text.strip().partition("\n")[0][:_LONGEST]
    return f"{type(error).__name__}{': ' * bool(first)}{first}{place}"
