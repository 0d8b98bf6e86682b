"""Small .tflite files that choose by a Boolean, or turn one into a number, as exporters write them."""

import numpy as np

from layerscope_engine.formats.tflite import GraphBuilder

from .graphs import IMAGE, floats, with_subgraphs

SCORES = (1, 2, 5, 5)


def prelu(g):
    x = g.input("x", IMAGE)
    return g.add(
        "SELECT", [g.add("GREATER", [x, g.constant(0.0)]), x, g.add("MUL", [x, g.constant(floats(1, 1, 1, 4))])]
    )


def leaky(g):
    x = g.input("x", IMAGE)
    test = g.add("LOGICAL_NOT", [g.add("GREATER_EQUAL", [x, g.constant(0.0)])])
    return g.add("SELECT_V2", [test, g.add("MUL", [g.constant(0.1), x]), x])


def clamp(g):
    x = g.input("x", IMAGE)
    x = g.add("SELECT_V2", [g.add("GREATER", [x, g.constant(0.3)]), g.constant(0.3), x])
    return g.add("SELECT_V2", [g.add("LESS_EQUAL", [g.constant(-0.2), x]), x, g.constant(-0.2)])


def whole_numbers(g, shape=(12,)):
    """From -4 to 4."""
    x = g.add("MINIMUM", [g.add("MUL", [g.input("x", shape), g.constant([5.0])]), g.constant([4.0])])
    return g.add("CAST", [g.add("MAXIMUM", [x, g.constant([-4.0])])], type="INT32")


def index_from_the_end(g):
    i = whole_numbers(g)
    wrapped = g.add("SELECT", [g.add("LESS", [i, g.constant(0)]), g.add("ADD", [i, g.constant(7)]), i])
    return g.add("GATHER", [g.constant(floats(7, 3)), wrapped])


IDIOMS = {f.__name__: f for f in (prelu, leaky, clamp, index_from_the_end)}


def attention(fill):
    def build(g):
        padding = g.add("EQUAL", [whole_numbers(g, (1, 5)), g.constant(1)])
        padding = g.add("RESHAPE", [padding, g.constant([1, 1, 1, 5])])
        future = g.constant(np.triu(np.ones((5, 5), bool), 1))
        first = g.constant(np.arange(5) > 0)
        hidden = g.add("LOGICAL_AND", [g.add("LOGICAL_OR", [padding, future]), first])
        return g.add("SOFTMAX", [g.add("SELECT_V2", [hidden, g.constant(fill), g.input("scores", SCORES)])])

    return build


def causal(g):
    seen = g.constant(np.tril(np.ones((5, 5), bool)))
    return g.add("SOFTMAX", [g.add("SELECT_V2", [seen, g.input("scores", SCORES), g.constant(-np.inf)])])


def safe_softmax(g):
    """As torch writes attention: a row whose scores are all -inf gives zeros."""
    scores = g.add("MINIMUM", [g.input("x", (3, 4)), g.constant([[9.0] * 4, [-np.inf] * 4, [9, -np.inf] * 2])])
    counts = g.add("LOGICAL_NOT", [g.add("EQUAL", [scores, g.constant(-np.inf)])])
    is_empty = g.add("LOGICAL_NOT", [g.add("REDUCE_ANY", [counts, g.constant([1])], keep_dims=True)])
    return g.add("SELECT_V2", [is_empty, g.constant(0.0), g.add("SOFTMAX", [scores])])


def compared(kind):
    def build(g):
        whole = g.add("CAST", [whole_numbers(g, IMAGE)], type="FLOAT32")
        return g.add("SELECT", [g.add(kind, [whole, g.constant(1.0)]), g.input("a", IMAGE), g.input("b", IMAGE)])

    return build


def rows(g):
    test = g.add("LESS", [g.input("x", (4,)), g.input("y", (4,))])
    return g.add("SELECT", [test, g.input("a", (4, 4)), g.input("b", (4, 4))])


def integers(g):
    i = whole_numbers(g)
    return g.add("SELECT_V2", [g.add("LESS_EQUAL", [i, g.constant(0)]), g.add("ADD", [i, g.constant(2**30 + 1)]), i])


def quantised(g):
    a, b = (g.input(name, IMAGE, "INT8", 0.05, 3) for name in "ab")
    return g.add("SELECT", [g.add("GREATER", [a, g.input("c", IMAGE, "INT8", 0.05, 3)]), a, b])


def logarithm_of_positives(g):
    x = g.input("x", IMAGE)
    root = g.add("MUL", [g.add("LOG", [g.add("SQRT", [x])]), g.constant(2.0)])
    return g.add("SELECT_V2", [g.add("GREATER", [x, g.constant(0.0)]), root, g.constant(-1.0)])


def counted(g):
    x = g.input("x", IMAGE)
    return g.add("MUL", [x, g.add("CAST", [g.add("LESS", [x, g.constant(0.1)])], type="FLOAT32")])


def branches(g):
    parts = []
    for kind in ("TANH", "LOGISTIC"):
        part = GraphBuilder()
        parts.append(part.finish(part.add(kind, [part.input("x", (2, 4))])))
    x = g.input("x", (2, 4))
    test = g.add("GREATER", [g.add("SUM", [x, g.constant([0, 1])], keep_dims=True), g.constant(0.0)])
    g.operator("IF", [test, x], [y := g.tensor("y", (2, 4))], then_subgraph_index=1, else_subgraph_index=2)
    return with_subgraphs(g.finish(y), *parts)


MASKS = {
    "branches": branches,
    "attention": attention(-1e9),
    "attention_with_infinity": attention(-np.inf),
    **{kind: compared(kind) for kind in ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL")},
    **{f.__name__: f for f in (causal, safe_softmax, rows, integers, quantised, logarithm_of_positives, counted)},
}
