"""Arguments of the wrong kind, told by the annotations of the public functions."""

import inspect
import math
import reprlib
import types
import typing
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from functools import wraps
from numbers import Integral, Real
from typing import Any, TypeVar

import numpy as np
from jaxtyping import AbstractArray, Bool, Int
from numpy.typing import ArrayLike

from polyjax.errors import PolyjaxError, check_range

_Public = TypeVar("_Public", bound=Callable[..., Any])

_ARRAY_LIKE = set(typing.get_args(ArrayLike))
_SCALARS = {float: (Real, "iuf"), int: (Integral, "iu"), bool: (bool, "b")}
_WORDS = {
    "float": "a number",
    "int": "a whole number",
    "bool": "True or False",
    "str": "text",
    "PathLike": "a path",
    "Callable": "a function",
    "NoneType": "None",
}


def checked(public: _Public) -> _Public:
    """Make a function, or a class's constructor, refuse arguments that belie its annotations."""
    if isinstance(public, type):
        public.__init__ = checked(public.__init__)  # type: ignore[misc]
        return public
    signature = inspect.signature(public)

    @wraps(public)
    def call(*arguments: Any, **named: Any) -> Any:
        try:
            given = signature.bind(*arguments, **named).arguments
        except TypeError as error:
            names = [name for name in signature.parameters if name not in ("self", "cls")]
            raise PolyjaxError(
                f"{public.__qualname__}: {error}.", f"Its arguments are {', '.join(names)}."
            ) from None
        for name, value in given.items():
            parameter = signature.parameters[name]
            if parameter.kind is parameter.VAR_KEYWORD:
                for key, each in value.items():
                    _check(key, each, parameter.annotation)
            elif parameter.kind is not parameter.VAR_POSITIONAL:
                _check(name, value, parameter.annotation)
        return public(*arguments, **named)

    return typing.cast(_Public, call)


def as_numbers(name: str, value: Any, dtype: type | None = float) -> np.ndarray:
    """An array of `dtype`, or of the value's own; a copy only if it must be converted."""
    with suppress(TypeError, ValueError):
        array = np.asarray(value)
        if dtype is None or array.dtype.kind in "biuf":
            return array.astype(dtype or array.dtype, copy=dtype is int)
        if array.dtype.kind in "OU" and array.ndim:  # as a column of a mixed pandas table
            return array.astype(dtype)
    raise PolyjaxError(f"{name} is {reprlib.repr(value)}.", "Give an array of numbers.")


def _check(name: str, value: Any, kind: Any) -> None:
    if not _fits(value, kind):
        is_array = getattr(value, "ndim", 0) and hasattr(value, "dtype")
        found = f"{value.dtype} of shape {value.shape}" if is_array else reprlib.repr(value)
        raise PolyjaxError(f"{name} is {found}.", f"Give {_words(kind)}.")
    if name == "seed" and isinstance(value, Integral):
        check_range(name, int(value), 0, math.inf)


def _fits(value: Any, kind: Any) -> bool:
    origin, parts = typing.get_origin(kind) or kind, typing.get_args(kind)
    if origin in (typing.Union, types.UnionType):
        if _ARRAY_LIKE.issubset(parts):
            others = set(parts) - _ARRAY_LIKE
            return _dimensions(value) is not None or any(_fits(value, part) for part in others)
        return any(_fits(value, part) for part in parts)
    if kind in (Any, inspect.Parameter.empty) or not isinstance(origin, type):
        return True
    if kind in _SCALARS:
        abstract, letters = _SCALARS[kind]
        if getattr(value, "shape", None) == ():  # NumPy's, or traced by JAX
            return value.dtype.kind in letters
        return isinstance(value, abstract)
    if issubclass(origin, AbstractArray):
        is_whole = origin.dtype in (Bool, Int)
        count, axes = _dimensions(value, "biu" if is_whole else "biuf"), origin.dims
        if count is None or origin.index_variadic is not None:
            return count is not None
        sizes = [
            getattr(axis, "size", size) for axis, size in zip(axes, np.shape(value), strict=False)
        ]
        return count == len(axes) and tuple(sizes) == np.shape(value)
    if origin in (Collection, Iterable) and isinstance(value, list | tuple):
        origin = Sequence
    if origin in (Sequence, list, tuple):
        is_listed = isinstance(value, Sequence | np.ndarray) and getattr(value, "ndim", 1) > 0
        return is_listed and (len(parts) != 1 or all(_fits(each, parts[0]) for each in value))
    return isinstance(value, origin)


def _dimensions(value: Any, kinds: str = "biuf") -> int | None:
    """Of an array of numbers, or of a list that makes one."""
    with suppress(TypeError, ValueError):
        is_array = isinstance(getattr(value, "dtype", None), np.dtype)  # or traced by JAX
        array = value if is_array else np.asarray(value)
        return array.ndim if array.dtype.kind in kinds else None
    return None


def _words(kind: Any) -> str:
    origin, parts = typing.get_origin(kind) or kind, typing.get_args(kind)
    if origin in (typing.Union, types.UnionType):
        if _ARRAY_LIKE.issubset(parts):
            return "an array of numbers"
        return " or ".join(dict.fromkeys(map(_words, parts)))
    if isinstance(origin, type) and issubclass(origin, AbstractArray):
        shape = ", ".join(origin.dim_str.split())
        return f"an array of {origin.dtype.__name__.lower()} of shape ({shape})"
    if origin in (Collection, Iterable, Sequence, list, tuple):
        return "a list" + (f", of which each is {_words(parts[0])}" if len(parts) == 1 else "")
    name = getattr(origin, "__name__", str(origin))
    return _WORDS.get(name, f"a {name}")
