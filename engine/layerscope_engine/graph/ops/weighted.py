"""Convolutions and matrix products."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from layerscope_engine import layers
from layerscope_engine.base.errors import ShapeError
from layerscope_engine.tensors import shape_text

from .elementwise import levelled
from .movement import chunks, concat, cut, expand, pad, reshape, squeeze, swap, transpose, unsqueeze
from .spatial import Window
from .statistics import reduce
from .values import Inexpressible, Value


def _check_channels(x: Value, weights: Value, bias: Value | None, groups: int, channels: int, filters: int) -> None:
    fits = groups > 0 and x.rank == weights.rank and x.shape[1] == channels and not weights.shape[0] % groups
    if not fits or (bias and bias.shape != (filters,)):
        given = f"Weights of {shape_text(weights.shape)}" + (f" and a bias of {shape_text(bias.shape)}" if bias else "")
        raise ShapeError(f"{given}, in {groups} group(s), do not fit an input of {shape_text(x.shape)}.")


def _by_group(
    convolve: Callable[[Value, Value, Value | None], Value], x: Value, weights: Value, bias: Value | None, groups: int
) -> Value:
    def parts(value: Value, axis: int) -> list[Value]:
        return chunks(value, axis, value.shape[axis] // groups)

    return concat(list(map(convolve, parts(x, 1), parts(weights, 0), parts(bias, 0) if bias else [None] * groups)), 1)


def convolution(x: Value, weights: Value, bias: Value | None, window: Window, groups: int = 1) -> Value:
    """`weights` are [filters, channels of a group, *kernel]. Other groups stay one layer, for backends to judge."""
    _check_channels(x, weights, bias, groups, weights.shape[1] * groups, weights.shape[0])
    if x.rank == 3:
        return squeeze(convolution(unsqueeze(x, [2]), unsqueeze(weights, [2]), bias, window.flat(), groups), [2])
    fields = window.fields(dilated=True)
    if x.rank == 5 and groups > 1:
        return _by_group(functools.partial(convolution, window=window), x, weights, bias, groups)
    if x.rank == 5:
        return x.graph.layer(layers.Convolution3d, x, transpose(weights, (2, 3, 4, 1, 0)), bias, **fields)
    if 1 < groups == x.shape[1]:
        return x.graph.layer(layers.DepthwiseConvolution2d, x, transpose(weights, (1, 2, 3, 0)), bias, **fields)
    return x.graph.layer(layers.Convolution2d, x, weights, bias, **fields)


def _spread(weights: Value, window: Window) -> Value:
    """Weights with zeros between them, in place of a dilation."""
    if max(window.dilations) == 1:
        return weights
    (height, width), (down, across) = window.kernel, window.dilations
    spaced = pad(unsqueeze(weights, [3, 5]), [(0, 0)] * 3 + [(0, down - 1), (0, 0), (0, across - 1)])
    whole = reshape(spaced, (*weights.shape[:2], height * down, width * across))
    return cut(whole, {2: slice(window.reach[0]), 3: slice(window.reach[1])})


def transposed_convolution(x: Value, weights: Value, bias: Value | None, window: Window, groups: int = 1) -> Value:
    """`weights` are [channels, filters of a group, *kernel]. The pads crop; a negative one at the end extends."""
    _check_channels(x, weights, bias, groups, weights.shape[0], weights.shape[1] * groups)
    if x.rank == 3:
        image = transposed_convolution(unsqueeze(x, [2]), unsqueeze(weights, [2]), bias, window.flat(), groups)
        return squeeze(image, [2])
    if x.rank != 4 or min(before for before, _ in window.pads) < 0:
        raise Inexpressible("Arm NN transposes convolutions only over height and width, and extends only their ends.")
    if groups > 1:
        return _by_group(functools.partial(transposed_convolution, window=window), x, weights, bias, groups)
    # Arm NN's layer only crops, so zeros at the end of the kernel do the extending.
    kernel = pad(_spread(weights, window), [(0, 0), (0, 0), *((0, max(-after, 0)) for _, after in window.pads)])
    fields = replace(window, pads=[(before, max(after, 0)) for before, after in window.pads]).fields()
    return x.graph.layer(layers.TransposeConvolution2d, x, swap(kernel, 0, 1), bias, **fields)


def linear(x: Value, weights: Value, bias: Value | None = None, *, transposed: bool = False) -> Value:
    """`x @ weights + bias`. With `transposed`, the weights are [units, features]."""
    if not (weights.is_constant and weights.rank == 2 and weights.size and x.dtype.is_float):
        product = _batch_product(x, swap(weights, -1, -2) if transposed and weights.rank > 1 else weights)
        return product + bias if bias else product
    features, units = weights.shape[::-1] if transposed else weights.shape
    if x.shape[-1:] != (features,):
        raise ShapeError(f"Its weights take rows of {features} values, but its input is {shape_text(x.shape)}.")
    own = (
        reshape(bias, (units,))
        if bias and bias.is_constant and bias.size == units and bias.shape[-1:] == (units,)
        else None
    )
    rows = reshape(x, (math.prod(x.shape[:-1]), features))
    product = x.graph.layer(layers.FullyConnected, rows, weights, own, transpose_weight_matrix=transposed)
    product = reshape(product, (*x.shape[:-1], units))
    return product + bias if bias and not own else product


def _batch_product(x: Value, y: Value) -> Value:
    left, right = unsqueeze(x, [0]) if x.rank == 1 else x, unsqueeze(y, [1]) if y.rank == 1 else y
    product = x.graph.layer(layers.BatchMatMul, *levelled([left, right]))
    return squeeze(product, [axis for axis, factor in ((-2, x), (-1, y)) if factor.rank == 1])


def _labelled(equation: str, ranks: Sequence[int]) -> tuple[list[str], str]:
    """A letter for each axis of the operands and of the result. Digits stand for the axes of an ellipsis."""
    given, arrow, wanted = "".join(equation.split()).partition("->")
    terms = given.split(",")
    hidden = [rank - len(term.replace("...", "")) for term, rank in zip(terms, ranks, strict=True)]
    digits = "0123456789"[: max(hidden)]
    terms = [term.replace("...", digits[len(digits) - count :]) for term, count in zip(terms, hidden, strict=True)]
    if [len(term) for term in terms] != list(ranks):
        raise ShapeError(f"The equation {equation!r} does not fit operands of rank {list(ranks)}.")
    if any(len(set(term)) < len(term) for term in terms):
        raise Inexpressible("It takes a diagonal.")
    once = "".join(sorted(letter for letter in given if letter.isalpha() and given.count(letter) == 1))
    return terms, wanted.replace("...", digits) if arrow else digits + once


def _summed_to(x: Value, letters: str, kept: str) -> tuple[Value, str]:
    gone = [axis for axis, letter in enumerate(letters) if letter not in kept]
    return reduce("Sum", x, gone, keep=False), "".join(letter for letter in letters if letter in kept)


def _contracted(x: Value, left: str, y: Value, right: str, kept: str) -> tuple[Value, str]:
    """Two operands of an einsum, as one product of batches of matrices."""
    (x, left), (y, right) = _summed_to(x, left, kept + right), _summed_to(y, right, kept + left)
    sizes = dict(zip(left, x.shape, strict=True))
    sizes |= {letter: size for letter, size in zip(right, y.shape, strict=True) if sizes.get(letter, 1) == 1}
    batch, inner = ([a for a in left if a in right and (a in kept) == stays] for stays in (True, False))
    rows, columns = [a for a in left if a not in right], [a for a in right if a not in left]

    def matrices(value: Value, letters: str, *groups: list[str]) -> Value:
        whole = expand(value, [sizes[letter] for letter in letters])
        ordered = transpose(whole, [letters.index(letter) for group in groups for letter in group])
        return reshape(ordered, [math.prod(sizes[letter] for letter in group) for group in groups])

    lead = [batch] if batch else []
    product = linear(matrices(x, left, *lead, rows, inner), matrices(y, right, *lead, inner, columns))
    letters = "".join(batch + rows + columns)
    return reshape(product, [sizes[letter] for letter in letters]), letters


def einsum(equation: str, operands: Sequence[Value]) -> Value:
    terms, wanted = _labelled(equation, [operand.rank for operand in operands])
    x, letters = operands[0], terms[0]
    for position in range(1, len(terms)):
        x, letters = _contracted(
            x, letters, operands[position], terms[position], wanted + "".join(terms[position + 1 :])
        )
    x, letters = _summed_to(x, letters, wanted)
    return transpose(x, [letters.index(letter) for letter in wanted])


def scaled_product(
    x: Value, y: Value, bias: Value | None, alpha: float, beta: float, transposed: bool = False
) -> Value:
    """`alpha * x @ y + beta * bias`."""
    return linear(x, y * alpha, bias * beta if bias and beta else None, transposed=transposed)
