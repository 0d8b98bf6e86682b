"""The parser's route, against what the real parser answered, and apart from the backends' route."""

import onnx
import pytest

import layerscope as ls
from tests.helpers.onnx.graphs import Net
from tests.oracle import recordings
from tests.oracle.subjects import onnx_parser


def test_recorded_answers(tmp_path):
    truths = recordings.read(onnx_parser.RECORDING)
    assert {truth["runs"] for truth in truths} == {False, True}
    for truth in truths:
        path, feed = onnx_parser.Drawing(truth["seed"]).saved(tmp_path)
        assert onnx_parser.difference(truth, path, feed) is None, truth["seed"]


@pytest.mark.oracle
@pytest.mark.skipif(not onnx_parser.PROBE.exists(), reason="run tests/oracle/setup-onnx")
def test_the_real_parser():
    assert onnx_parser.differences([f"live-{number}" for number in range(100)]) == {}


def test_the_parser_has_no_option_for_expanded_dimensions(tmp_path):
    n = Net()
    proto = n.model(y := n.Relu(n.x(1, 4)))
    proto.graph.output[0].CopyFrom(onnx.helper.make_tensor_value_info(y, onnx.TensorProto.FLOAT, (4,)))
    onnx.save(proto, tmp_path / "net.onnx")
    assert not ls.plan(tmp_path / "net.onnx", allow_expanded_dims=True).loads


def test_what_the_parser_lacks_is_kept_apart_from_what_the_backends_lack(tmp_path):
    n = Net()
    y = n.Softmax(n.Mul(n.Conv(n.x(1, 4, 6, 6), n.w(4, 1, 3, 3), n.w(4), group=4), n.w(1)))
    model = ls.load(n.save(y, tmp_path))
    assert ls.plan(model, route="backends").accelerated

    plan = ls.plan(ls.load(n.save(n.Erf(y), tmp_path)))
    found = {problem.reasons[0].finding.id: problem.operators for problem in plan.problems}
    assert (plan.route, plan.loads) == ("parser", False)
    assert found.items() >= {"onnx.depthwise-bias": (0,), "onnx.operator": (1, 2)}.items()
    assert found["onnx.operator-without-layer"] == (3,)
    with pytest.raises(ls.LayerscopeError, match="no delegate route"):
        ls.plan(model, route="delegate")
