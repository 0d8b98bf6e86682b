"""No well-typed layer, however contradictory, makes a query raise."""

import math
import random
import sys

import pytest

from layerscope_engine.layers import LAYER_TYPES
from layerscope_engine.layers.common import Unary
from layerscope_engine.support import BUILT_IN, TARGETS, Status, backend_of, support
from layerscope_engine.tensors import DataType, TensorInfo

ROUNDS = 40
UNSIGNED = [0, 0, 1, 1, 1, 2, 2, 3, 4, 5, 7, 32, 2**31, 2**32 - 1]
SIGNED = [0, 1, 2, 3, 4, 255, -1, -2, -5, 2**31 - 1, -(2**31)]
REALS = [0.0, 1.0, -1.0, 0.5, 6.0, 1e-30, 1e38, 1e300, math.inf, -math.inf]
SCALES = [1.0, 0.5, 1 / 256, 0.0, -1.0, 1e-44, 3e38]
USUAL_TYPES = ["Float32", "Float32", "Float16", "QAsymmU8", "QAsymmS8", "QAsymmS8", *DataType]


def some(rng, make, most=6):
    return [make() for _ in range(rng.randint(0, most))]


def any_value(rng, field):
    def unsigned():
        return rng.choice(UNSIGNED)

    makers = {
        "choice": lambda: rng.choice(field.choices),
        "bool": lambda: rng.random() < 0.5,
        "int": unsigned,
        "float": lambda: rng.choice(REALS),
        "signed": lambda: rng.choice(SIGNED),
        "optional": lambda: rng.choice([None, *SIGNED]),
        "counts": lambda: some(rng, unsigned),
        "offsets": lambda: some(rng, lambda: rng.choice(SIGNED)),
        "pairs": lambda: some(rng, lambda: (unsigned(), unsigned())),
        "rows": lambda: some(rng, lambda: some(rng, unsigned), 3),
    }
    return makers[field.kind]()


def changed(rng, tensor):
    """The tensor with one thing about it changed."""
    shape = list(tensor.shape) or [1]
    shape[rng.randrange(len(shape))] = rng.choice([*UNSIGNED, None])
    changes = [
        {"shape": shape},
        {"shape": shape},
        {"shape": some(rng, lambda: rng.choice(UNSIGNED))},
        {"shape": rng.choice([None, (), tensor.shape[1:], (1, *tensor.shape[:5])])},
        {"dtype": rng.choice(USUAL_TYPES)},
        {"scale": rng.choice(SCALES), "offset": rng.choice(SIGNED)},
        {"scales": [rng.choice(SCALES)] * rng.randint(1, 4), "quantization_dim": rng.choice(UNSIGNED)},
        {"constant": not tensor.constant},
    ]
    return tensor.replace(**rng.choice(changes))


def contradictory(rng, kind):
    """A sample with a few things changed, which reaches the deep checks, or with nearly everything changed."""
    sample = kind.sample(rng.choice(USUAL_TYPES))
    chance = rng.choice([1, 2, 4, 40]) / (len(kind.slots) + len(kind.descriptor_type.fields))
    tensors = {}
    for name, slot in kind.slots.items():
        held = getattr(sample, name)
        if rng.random() >= chance:
            tensors[name] = held
        elif slot.many:
            tensors[name] = some(rng, lambda held=held: rng.choice([held[0], changed(rng, held[0])]), 3)
        elif not slot.optional or rng.random() < 0.7:
            tensors[name] = changed(rng, held or TensorInfo((64,), constant=True))
    fields = kind.descriptor_type.fields.values()
    values = {field.name: any_value(rng, field) for field in fields if rng.random() < chance}
    return kind.exactly(tensors, sample.descriptor.replace(**values))


def ask_everything(layer):
    for backend in BUILT_IN:
        for target in TARGETS:
            verdict = support(layer, backend, target)
            assert bool(verdict.reasons) == (verdict.status is not Status.NATIVE), layer
            for finding in verdict.reasons + verdict.cautions:
                assert finding.subject and finding.must and finding.got, finding.id
                assert "{" not in str(finding), finding


@pytest.mark.parametrize("name", sorted(LAYER_TYPES))
def test_no_layer_makes_a_query_raise(name):
    rng = random.Random(name)
    for _ in range(ROUNDS):
        ask_everything(contradictory(rng, LAYER_TYPES[name]))


def with_long_lists(name, length):
    sample = LAYER_TYPES[name].sample()
    lists = vars(sample) | vars(sample.descriptor)
    long = {key: value * (length // len(value)) for key, value in lists.items() if type(value) is tuple and value}
    return sample.replace(**long)


def lines_run_to_judge(layer):
    """How many lines of Python it takes to judge the layer on every backend. Work inside a built-in is not counted."""
    count, earlier = 0, sys.gettrace()

    def trace(frame, event, argument):
        nonlocal count
        count += 1
        return trace

    sys.settrace(trace)
    try:
        for backend in BUILT_IN:
            support(layer, backend)
    finally:
        sys.settrace(earlier)
    return count


@pytest.mark.parametrize("name", ["Concat", "Mean", "Pad", "Reduce", "Splitter", "Stack", "StridedSlice", "Tile"])
def test_the_work_on_a_long_list_grows_only_with_its_length(name):
    shorter, longer = (lines_run_to_judge(with_long_lists(name, length)) for length in (120, 1200))
    assert 0 < longer < 15 * shorter


@pytest.mark.parametrize(
    ("name", "rule"),
    [
        ("Concat", "acl.joining.lengths"),
        ("Mean", "acl.reduction.axes"),
        ("Pad", "acl.pad.too-many-dimensions"),
        ("Splitter", "acl.joining.lengths"),
        ("Stack", "core.tensor.rank-above-five"),
        ("StridedSlice", "acl.slice.too-many-entries"),
        ("Tile", "acl.tile.multiples"),
    ],
)
def test_very_long_lists_get_their_reason(name, rule):
    verdict = support(with_long_lists(name, 10_000), "CpuAcc")
    assert not verdict.runs and verdict.reasons[0].id == rule


@pytest.mark.parametrize("backend", BUILT_IN)
def test_only_a_type_without_rules_is_not_modelled(backend):
    class Gelu(Unary, abstract=True):
        pass

    assert [reason.id for reason in support(Gelu.sample(), backend).reasons] == ["catalogue.layer.not-modelled"]
    assert set(backend_of(backend).checks) == set(LAYER_TYPES.values())
