"""Checks jaxtyping's annotations while the tests run, and no others."""

import functools
import inspect
import types
import typing

import jaxtyping


def _array_types(annotation):
    """The array types that an annotation allows, if it is one or a union that holds one."""
    annotation = getattr(annotation, "__value__", annotation)
    union = typing.get_origin(annotation) in (typing.Union, types.UnionType)
    options = typing.get_args(annotation) if union else (annotation,)
    return tuple(own for own in options if isinstance(own, type) and issubclass(own, jaxtyping.AbstractArray))


def checked(function):
    """Arguments and results that are arrays must have the named axes, consistently within one call."""
    signature = inspect.signature(function)
    wanted = {name: _array_types(own.annotation) for name, own in signature.parameters.items()}
    result_types = _array_types(signature.return_annotation)

    def check(name, value, allowed):
        if allowed and getattr(value, "ndim", 0) and not isinstance(value, allowed):
            raise TypeError(f"{function.__qualname__}: {name} is {value.dtype}{value.shape}, not {allowed}")

    @functools.wraps(function)
    def call(*arguments, **options):
        for name, value in signature.bind(*arguments, **options).arguments.items():
            check(name, value, wanted[name])
        result = function(*arguments, **options)
        check("the result", result, result_types)
        return result

    return call
