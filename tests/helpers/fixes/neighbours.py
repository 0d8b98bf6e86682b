"""Small .tflite files whose layers are each right alone, and go wrong beside each other."""

from .graphs import IMAGE, floats


def _halves(g, x, axis):
    shape = [size // 2 if at == axis else size for at, size in enumerate(g.tensors[x].shape)]
    parts = [g.tensor("", shape) for _ in range(2)]
    g.operator("SPLIT", [g.constant(axis), x], parts, num_splits=2)
    return parts


def concat_of_sums(g):
    x, y = g.input("x", IMAGE), g.input("y", IMAGE)
    return g.add("CONCATENATION", [g.add("ADD", [x, y]), g.add("MUL", [x, y])], axis=3)


def nested_concats(g):
    z = g.input("z", IMAGE)
    gated = g.add("MUL", [z, g.add("LOGISTIC", [z])])
    return g.add("CONCATENATION", [concat_of_sums(g), gated, g.add("TANH", [z])], axis=3)


def halves_swapped(g):
    return g.add("CONCATENATION", _halves(g, g.add("TANH", [g.input("x", IMAGE)]), 3)[::-1], axis=3)


def split_into_products(g):
    first, second = _halves(g, g.add("TANH", [g.input("x", (1, 2, 4, 6))]), 3)
    return g.add("BATCH_MATMUL", [first, second], adj_y=True)


def half_unread(g):
    return g.add("TANH", [_halves(g, g.input("x", IMAGE), 1)[1]])


def mirror_pad(g):
    padded = g.add("MIRROR_PAD", [g.input("x", IMAGE), g.constant([[0, 0], [1, 1], [1, 1], [0, 0]])], mode="REFLECT")
    return g.add("CONV_2D", [padded, g.constant(floats(3, 3, 3, 4)), g.constant(floats(3))], padding="VALID")


NEIGHBOURS = {
    f.__name__: f
    for f in (concat_of_sums, nested_concats, halves_swapped, split_into_products, half_unread, mirror_pad)
}
