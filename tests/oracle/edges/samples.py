"""The samples behind the type matrix. They are the same for every seed."""

import layerscope as ls


def cases(seed, count):
    for kind in ls.LAYER_TYPES.values():
        for dtype in ls.DataType:
            yield from (sample.to_dict() for sample in kind.samples(dtype))
