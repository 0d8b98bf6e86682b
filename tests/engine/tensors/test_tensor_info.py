import numpy as np
import pytest

from layerscope import DataType, LayerscopeError, TensorInfo


@pytest.mark.parametrize(
    "typed",
    ["1,224,224,3", "1x224x224x3", "[1, 224, 224, 3]", " (1 × 224 × 224 × 3)\r\n", "1 224 224 3", "1X224X224X3,"],
)
def test_shapes_as_people_type_them(typed):
    assert TensorInfo(typed).shape == (1, 224, 224, 3)


def test_numpy_values_are_taken():
    assert TensorInfo(np.array([2, 3]), "int32", np.float32(0.5), np.int64(1)) == TensorInfo((2, 3), "Signed32", 0.5, 1)
    assert TensorInfo([2], np.float16) == TensorInfo([2], np.dtype("f2")) == TensorInfo([2], "Float16")


def test_arguments_come_in_the_order_of_the_cpp_constructor():
    assert TensorInfo([2], "QAsymmU8", 0.5, 3, True) == TensorInfo([2], "QAsymmU8", scale=0.5, offset=3, constant=True)


def test_scalars_and_unknown_dimensions():
    assert (TensorInfo(()).rank, TensorInfo("").size) == (0, 1)
    assert TensorInfo("?,3") == TensorInfo((None, 3)) == TensorInfo((-1, 3))
    assert TensorInfo((None, 3)).to_dict()["shape"] == [None, 3]
    assert not TensorInfo(None).is_static
    assert TensorInfo(None) != TensorInfo(())


def test_scales_compare_in_single_precision_and_print_short():
    tensor = TensorInfo([4], "qasymm_s8", 0.019999999552965164, -3)
    assert tensor == TensorInfo([4], DataType.QAsymmS8, "1/50", "-3")
    assert repr(tensor) == "TensorInfo((4,), 'QAsymmS8', scale=0.02, offset=-3)"


def test_per_axis_scales_and_one_scale_displace_each_other():
    per_axis = TensorInfo([2, 3], "QAsymmS8", 0.5, 1).replace(scales=[0.25, 0.5], quantization_dim=0)
    assert per_axis.to_dict() == {"shape": [2, 3], "dtype": "QAsymmS8", "scales": [0.25, 0.5], "quantization_dim": 0}
    assert per_axis.replace(scale=2) == TensorInfo([2, 3], "QAsymmS8", 2)


@pytest.mark.parametrize(
    ("fields", "field", "words"),
    [
        ({"dtype": "Flaot32"}, "dtype", "Did you mean 'Float32'"),
        ({"dtype": "int8"}, "dtype", "ambiguous"),
        ({"shape": "1,,3"}, "shape", "whole number"),
        ({"shape": [1.5]}, "shape", "whole number"),
        ({"shape": [2**40]}, "shape", "4,294,967,295"),
        ({"shape": [1] * 99}, "shape", "at most 16"),
        ({"scale": "0,5"}, "scale", "with a point"),
        ({"scale": 1e300}, "scale", "finite"),
        ({"scales": [1, 2]}, "quantization_dim", "dimension"),
        ({"ofset": 1}, "", "Did you mean 'offset'"),
    ],
)
def test_bad_input_names_its_field(fields, field, words):
    with pytest.raises(LayerscopeError, match=words) as caught:
        TensorInfo.from_dict({"shape": [1], "dtype": "Float32"} | fields)
    assert caught.value.field == field
