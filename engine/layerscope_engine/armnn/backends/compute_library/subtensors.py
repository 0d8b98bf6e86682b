"""The rules on kernels that take a sub-tensor to be one stretch of memory."""

from layerscope_engine.support import Rule
from layerscope_engine.support.rules import WRONG_VALUES

WRITES_INTO_CONCAT = Rule(
    "values.sub-tensor.written",
    must="The layer writes straight into its part of a concatenation, but its kernel cannot write part of a tensor.",
    got="The concatenation is {whole}.",
    advice="Concatenate along an axis with only ones before it, or make one of the parts a model output as well, "
    "which has them copied.",
    source="ConcatLayer.cpp",
    effect=WRONG_VALUES,
    subject="output",
)
READS_FROM_SPLIT = Rule(
    "values.sub-tensor.read",
    must="The layer reads straight from its part of a split tensor, but its kernel cannot read part of a tensor.",
    got="The split tensor is {whole}.",
    advice="Cut the parts out with slices, which copy them.",
    source="SplitterLayer.cpp",
    effect=WRONG_VALUES,
    subject="input",
)
