"""Layers that hold a network together or describe a tensor, and the one that decodes detections."""

from typing import Self

from layerscope_engine.tensors import F32, S32, DataType, TensorInfo
from layerscope_engine.tensors import Shape as Sizes

from .common import FEATURES, Binary, Unary, typical
from .descriptor import Descriptor
from .layer import Layer, member, operand, result


class Terminal(Layer, family="structure", abstract=True):
    """A layer with a single tensor."""

    def infer_shapes(self) -> tuple[Sizes, ...]:
        return super().infer_shapes() if self.result_slots else ()

    @classmethod
    def _sample(cls, dtype: DataType) -> Self:
        return cls.exactly(dict.fromkeys(cls.slots, typical(FEATURES, dtype, constant=cls is Constant)))


class Input(Terminal):
    """Where a network's input enters."""

    input: TensorInfo = result()


class Output(Terminal):
    """Where a network's output leaves."""

    output: TensorInfo = operand()


class Constant(Terminal):
    """Holds values, such as weights."""

    output: TensorInfo = result()


class FakeQuantizationDescriptor(Descriptor):
    min: float = -6.0
    max: float = 6.0


class FakeQuantization(Terminal):
    """Rounds floats as quantisation would."""

    input: TensorInfo = operand()
    descriptor: FakeQuantizationDescriptor = FakeQuantizationDescriptor()


class PreCompiledDescriptor(Descriptor):
    num_input_slots: int = 1
    num_output_slots: int = 1


class PreCompiled(Terminal):
    """A subgraph that a backend has compiled for itself."""

    input: TensorInfo = operand()
    descriptor: PreCompiledDescriptor = PreCompiledDescriptor()


class Debug(Unary, family="structure"):
    """Prints a tensor and passes it on."""


class MemCopy(Unary, family="structure"):
    """Copies a tensor between backends. Optimize() inserts it."""

    copies_stored_values = True


class MemImport(Unary, family="structure"):
    """Shares a tensor between backends without a copy."""

    copies_stored_values = True


class Merge(Binary, family="structure"):
    """Passes on whichever input arrives, after a Switch."""


class Switch(Layer, family="structure"):
    """Sends `input0` to one of two outputs, as `input1` says."""

    input0: TensorInfo = operand()
    input1: TensorInfo = operand()
    output0: TensorInfo = result()
    output1: TensorInfo = result()

    def infer_shapes(self) -> tuple[Sizes, ...]:
        return self.input0.shape, self.input0.shape

    @classmethod
    def _sample(cls, dtype: DataType) -> Self:
        return cls(input0=typical(FEATURES, dtype), input1=typical(FEATURES, dtype))


class StandInDescriptor(Descriptor):
    num_inputs: int = 0
    num_outputs: int = 0


class StandIn(Layer, family="structure"):
    """Holds the place of an operator that Arm NN has no layer for."""

    inputs: tuple[TensorInfo, ...] = operand(many=True)
    outputs: tuple[TensorInfo, ...] = result(many=True)
    descriptor: StandInDescriptor = StandInDescriptor()

    def _completed_descriptor(self) -> Descriptor:
        if self.descriptor.changed():
            return self.descriptor
        return StandInDescriptor(num_inputs=len(self.inputs), num_outputs=len(self.outputs or ()))

    @classmethod
    def _sample(cls, dtype: DataType) -> Self:
        return cls(inputs=(typical(FEATURES, dtype),), outputs=(typical(FEATURES, dtype),))


class Rank(Unary, family="structure"):
    """The number of the input's dimensions."""

    def infer_shapes(self) -> tuple[Sizes, ...]:
        return ((),)

    def _result_like(self, position: int) -> TensorInfo:
        return TensorInfo((), S32)


class Shape(Unary, family="structure"):
    """The input's dimensions."""

    def infer_shapes(self) -> tuple[Sizes, ...]:
        return ((self.input.rank,),)

    def _result_like(self, position: int) -> TensorInfo:
        return TensorInfo((), S32)


class FillDescriptor(Descriptor):
    value: float = 0.0


class Fill(Layer, family="structure"):
    """A tensor of one value, whose shape is the input's data."""

    input: TensorInfo = operand()
    output: TensorInfo = result()
    descriptor: FillDescriptor = FillDescriptor()

    @classmethod
    def _sample(cls, dtype: DataType) -> Self:
        return cls(input=TensorInfo((4,), S32), output=typical(FEATURES, dtype), descriptor=FillDescriptor(value=1))


class DetectionPostProcessDescriptor(Descriptor):
    max_detections: int = 0
    max_classes_per_detection: int = 1
    detections_per_class: int = 1
    nms_score_threshold: float = 0.0
    nms_iou_threshold: float = 0.0
    num_classes: int = 0
    use_regular_nms: bool = False
    scale_x: float = 0.0
    scale_y: float = 0.0
    scale_w: float = 0.0
    scale_h: float = 0.0


class DetectionPostProcess(Layer, family="structure"):
    """Decodes an SSD's boxes and keeps the best by non-maximum suppression."""

    box_encodings: TensorInfo = operand()
    scores: TensorInfo = operand()
    anchors: TensorInfo = member()
    detection_boxes: TensorInfo = result()
    detection_classes: TensorInfo = result()
    detection_scores: TensorInfo = result()
    num_detections: TensorInfo = result()
    descriptor: DetectionPostProcessDescriptor = DetectionPostProcessDescriptor()

    def infer_shapes(self) -> tuple[Sizes, ...]:
        count = self.descriptor.max_detections * self.descriptor.max_classes_per_detection
        return (1, count, 4), (1, count), (1, count), (1,)

    def _result_like(self, position: int) -> TensorInfo:
        return TensorInfo((), F32)

    @property
    def macs(self) -> int:
        return self.box_encodings.size + self.scores.size

    @classmethod
    def _sample(cls, dtype: DataType) -> Self:
        descriptor = DetectionPostProcessDescriptor(
            max_detections=10, nms_score_threshold=0.3, nms_iou_threshold=0.6, num_classes=3,
            scale_x=10, scale_y=10, scale_w=5, scale_h=5,
        )  # fmt: skip
        boxes, anchors = typical((1, 100, 4), dtype), typical((100, 4), dtype, constant=True)
        return cls(box_encodings=boxes, scores=typical((1, 100, 4), dtype), anchors=anchors, descriptor=descriptor)
