"""Checks the axes that the source's annotations name, while the tests run.

jaxtyping's own checker would double the tests' time, so this one takes its place, and checks a function once for each
set of argument shapes.
"""

import dataclasses
import functools
import inspect
import types
import typing

import jaxtyping

_one_call = functools.partial(jaxtyping.jaxtyped, "context")  # within which an axis has one length


def _array_types(annotation):
    """The array types that an annotation allows, if it is one or a union that holds one."""
    annotation = getattr(annotation, "__value__", annotation)
    union = typing.get_origin(annotation) in (typing.Union, types.UnionType)
    options = typing.get_args(annotation) if union else (annotation,)
    return tuple(own for own in options if isinstance(own, type) and issubclass(own, jaxtyping.AbstractArray))


def _checked(function):
    if inspect.isclass(function):
        if dataclasses.is_dataclass(function):
            function.__init__ = _checked(function.__init__)
        return function
    signature = inspect.signature(function)
    wanted = {name: _array_types(own.annotation) for name, own in signature.parameters.items()}
    wanted["the result"] = _array_types(signature.return_annotation)
    if not any(wanted.values()):
        return function
    passed = set()

    def check(name, value):
        if wanted[name] and getattr(value, "ndim", 0) and not isinstance(value, wanted[name]):
            raise TypeError(f"{function.__qualname__}: {name} is {value.dtype}{value.shape}, not {wanted[name]}")

    @functools.wraps(function)
    def call(*arguments, **options):
        shapes = tuple(str(getattr(own, "shape", "")) for own in (*arguments, *options.values()))
        if shapes in passed:
            return function(*arguments, **options)
        with _one_call():
            for name, value in signature.bind(*arguments, **options).arguments.items():
                check(name, value)
            result = function(*arguments, **options)
            check("the result", result)
        passed.add(shapes)
        return result

    return call


jaxtyping.jaxtyped = lambda typechecker: _checked
jaxtyping.install_import_hook("bayesbed", None)
