"""How a Mali-G78 blocks the constant operand of a matrix product, which decides whether it fits an OpenCL image."""

from typing import NamedTuple

from layerscope_engine.support import Rule
from layerscope_engine.support.rules import Found
from layerscope_engine.tensors import F16, F32, DataType

MALI_WITHOUT_BUFFERS = "Mali-G78"
"""On every other Mali, Compute Library takes a plain buffer for an operand that does not fit an image."""

_IMAGE_ROW = 4 * 65536
"""The values in the widest image row."""
_ALWAYS_FITS = _IMAGE_ROW // 128

IMAGE_TOO_WIDE = Rule(
    "opencl.gemm.image-too-wide",
    must="At this size the GPU holds the {subject} in an OpenCL image, so an output value can sum at most {most} "
    "products.",
    got="Each sums {depth}.",
    advice="Split the layer along its input channels and add the parts, or quantise it to int8.",
    source="ClGemmHelpers.cpp",
    summary="At this size the GPU holds an operand in an OpenCL image, which limits how many products are summed.",
)


class Product(NamedTuple):
    """`batches` products of a [rows, depth] matrix and a [depth, columns] one."""

    rows: int
    columns: int
    depth: int
    batches: int

    @property
    def workload(self) -> float:
        return self.rows * self.columns * self.batches / 20


class Blocks(NamedTuple):
    """A block's columns and depth, how many lie side by side, and whether they are held in an image."""

    columns: int
    depth: int
    abreast: int
    in_image: bool


def _reshapes_both(product: Product) -> bool:
    rows, columns, depth, _ = product
    return columns > 272 and depth > 471 and rows > 72 and (rows <= 90 or depth > 2448 or columns > 756)


def _float32_blocks(product: Product) -> Blocks:
    rows, columns, depth, _ = product
    workload, tallness, flatness = product.workload, rows / columns, rows / depth
    if _reshapes_both(product):
        # Only depths that can overflow an image are told apart.
        wide = workload <= 1288 or 0.3615 < flatness <= 25.75 or (flatness > 0.0683 and tallness <= 0.0913)
        return Blocks(4, 4, 4 if wide else 2, True)
    if rows == 1:
        return Blocks(2, 8 if workload <= 7.5 else 2, 1, False)
    if workload <= 704:
        return Blocks(2, 4, 32, False)
    if workload <= 1384.8 or (workload <= 16761.6 and tallness > 187.125):
        return Blocks(4, 8, 4, True)
    return Blocks(4, 4, 16, True)


def _float16_blocks(product: Product) -> Blocks:
    rows, columns, depth, _ = product
    workload, flatness, spread = product.workload, rows / depth, columns / depth
    if rows == 1:
        return Blocks(2, 4, 1, False)
    if workload <= 1384.8:
        if spread <= 0.8333:
            return Blocks(2, 16, 4, True) if flatness <= 0.9119 else Blocks(4, 8, 32, False)
        wide = flatness <= 1.0013
    elif workload <= 11404.8:
        wide = flatness <= 2.2884 and spread > 0.9286
    elif spread <= 1.1926 and rows / columns > 1385.7917:
        return Blocks(8, 8, 32, False)
    else:
        wide = spread > 1.1926
    return Blocks(4, 8, 32 if wide else 4, True)


def _blocks(product: Product, dtype: DataType) -> Blocks:
    if min(product) < 1 or (dtype is not F32 and dtype is not F16):
        return Blocks(4, 16, 1, False)
    return _float32_blocks(product) if dtype is F32 else _float16_blocks(product)


def fits_image(product: Product, dtype: DataType, name: str = "weights") -> Found:
    if product.depth <= _ALWAYS_FITS:
        return ()
    blocks = _blocks(product, dtype)
    width = blocks.columns * max(1, min(product.columns // blocks.columns, blocks.abreast))
    most = _IMAGE_ROW // width // blocks.depth * blocks.depth
    return (IMAGE_TOO_WIDE(name, most=most, depth=product.depth),) if blocks.in_image and product.depth > most else ()


def passes_for_depth(product: Product, dtype: DataType, depth: int) -> bool:
    """Whether a constant operand of this depth is taken for the product's: only whole blocks are counted."""
    if depth == product.depth:
        return True
    step = _blocks(product, dtype).depth
    return -depth // step == -product.depth // step
