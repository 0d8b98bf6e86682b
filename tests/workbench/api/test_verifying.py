import json

import numpy as np
import pytest
import torch

import layerscope as ls
from layerscope.cli import main
from tests.helpers.fixes import graphs


def chain(second=1.0, shape=(1, 3, 4, 5), last="y"):
    """x, doubled, times `second`, plus 1. A second output does not depend on that factor."""
    b = ls.ModelBuilder()

    def apply(operation, value, number, name):
        constant = b.constant(f"{name}/by", ls.TensorInfo((1, 1, 1, 1)), np.full((1, 1, 1, 1), number, np.float32))
        return b.add(ls.ElementwiseBinary, value, constant, operation=operation, named=name)

    doubled = apply("Mul", b.input("x", ls.TensorInfo(shape)), 2, "doubled")
    return b.finish([apply("Add", apply("Mul", doubled, second, "scaled"), 1, last), apply("Add", doubled, 3, "side")])


ONES = np.ones((1, 3, 4, 5), np.float32)


def test_each_output_has_its_difference_and_the_first_layer_that_strays():
    checked = ls.verify(chain(), chain(1.3), [ONES])
    moved, same = checked.rows
    assert (moved["difference"], moved["largest"]) == pytest.approx((0.2, 0.6))
    assert moved["strays_at"] == "scaled" and not moved["within"]
    assert same == {
        "output": "side",
        "difference": 0,
        "largest": 0,
        "within": True,
        "strays_at": None,
        "operator": None,
    }
    assert not checked and "y by 0.2" in checked.headline and not checked.notes
    assert list(checked.layers.difference) == pytest.approx([0, 0.3, 0.2, 0])
    assert list(checked.table.within) == [False, True]
    assert ls.verify(chain(), chain(1.3), [ONES], tolerance=0.25)


def test_a_value_that_turns_to_nan_never_passes():
    checked = ls.verify(chain(), chain(np.nan), tolerance=1e9)
    assert not checked and json.dumps(checked.to_dict(), allow_nan=False)


def test_names_stay_text():
    assert "<img" not in ls.verify(chain(last="<img src=x>"), chain(2, last="<img src=x>"))._repr_html_()


@pytest.mark.parametrize(
    ("changed", "options", "message"),
    [
        (chain(shape=(1, 3, 4, 6)), {}, "same shapes"),
        (ls.cut(chain(), outputs="side"), {}, "has no output y"),
        (chain(), {"tolerance": -1}, "tolerance"),
        (chain(), {"tolerance": float("nan")}, "tolerance"),
        (chain(), {"inputs": {"z": ONES}}, "Unknown input"),
        (chain(2), {"inputs": ONES * np.nan}, "has NaN"),
        (chain(2), {"inputs": ONES * np.inf}, "all of the original's outputs are infinite or NaN"),
        (chain(), {"inputs": __file__}, "not a .npy file of numbers. Prepare"),
    ],
)
def test_what_cannot_be_compared_is_refused(changed, options, message):
    with pytest.raises(ls.LayerscopeError, match=message):
        ls.verify(chain(), changed, **options)


def test_inputs_come_from_an_archive_by_name_or_in_order(tmp_path):
    np.savez(tmp_path / "named.npz", x=ONES)
    np.savez(tmp_path / "ordered.npz", ONES)
    for name in ("named.npz", "ordered.npz"):
        assert ls.verify(chain(), chain(1.3), tmp_path / name).rows[0]["difference"] == pytest.approx(0.2)
    (tmp_path / "bad.npz").write_text("no")
    with pytest.raises(ls.LayerscopeError, match=r"not a \.npz"):
        ls.run(chain(), tmp_path / "bad.npz")


def test_the_worst_of_many_samples_decides(tmp_path):
    samples = np.concatenate([0 * ONES, ONES, 0 * ONES])
    np.save(tmp_path / "many.npy", samples)
    (tmp_path / "._many.npy").write_bytes(b"\0\5\26\7")
    np.savez(tmp_path / "many.npz", data=samples)
    for given in (samples, tmp_path / "many.npy", tmp_path / "many.npz", tmp_path):
        checked = ls.verify(chain(), chain(1.3), given)
        assert not checked and checked.rows[0]["difference"] == pytest.approx(0.2)
        assert checked.layers.difference.max() == pytest.approx(0.3) and "the worst of" in checked.notes[0]


def test_an_input_may_lack_its_batch_of_one():
    assert ls.verify(chain(), chain(1.3), ONES[0]).rows[0]["difference"] == pytest.approx(0.2)
    np.testing.assert_array_equal(ls.run(chain(), [ONES[0]])[0], 3 * ONES)


@pytest.mark.parametrize("text", ["5", "-1", "0,01", "nan"])
def test_a_tolerance_that_is_no_share_is_refused(text, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["fix", "m.tflite", "-o", "new.tflite", "--tolerance", text])
    assert "--tolerance: Expected" in capsys.readouterr().err


def test_a_drawn_mask_keeps_three_quarters_of_its_row():
    b = ls.ModelBuilder()
    mask = b.input("attention_mask", ls.TensorInfo((2, 8), "Signed32"))
    (drawn,) = ls.run(b.finish([b.add(ls.Reshape, mask, target_shape=(2, 8))]))
    assert drawn.tolist() == [[1] * 6 + [0] * 2] * 2


@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize("side", [3, 6])
def test_a_torch_module_becomes_a_checked_file_in_one_call(tmp_path, channels_last, side):
    torch.manual_seed(0)
    module = torch.nn.Sequential(torch.nn.Conv2d(3, 3, 3, padding=1), torch.nn.BatchNorm2d(3), torch.nn.SiLU()).eval()
    x, labels = torch.randn(1, 3, side, side), []
    made = ls.export(
        module, tmp_path / "m.tflite", example_inputs=x, inputs=[x], channels_last=channels_last,
        progress=lambda done, total, label: labels.append(label),
    )  # fmt: skip
    assert made and made.plan.name == "m.tflite" and made.verification.rows[0]["difference"] < 1e-5
    assert not made.verification.rows[0]["strays_at"] and len(made.verification.layers) > 1
    assert {"Finding fixes", "Running the copy"} <= set(labels)
    (got,) = ls.run(made.path, [x.permute(0, 2, 3, 1) if channels_last else x])
    np.testing.assert_allclose(got.transpose(0, 3, 1, 2) if channels_last else got, module(x).detach(), atol=1e-5)
    assert "The values agree" in made._repr_html_() or "are the same" in made._repr_html_()


def test_fix_exits_1_past_the_tolerance_and_still_writes(tmp_path, capsys):
    original, new = (
        ls.save_tflite(graphs.model(graphs.SPANNING["int16x8"]), tmp_path / "old.tflite"),
        tmp_path / "new.tflite",
    )
    command = ["fix", str(original), "-o", str(new), "--unbounded"]
    assert main([*command, "--tolerance", "0"]) == 1 and ls.plan(new).accelerated
    assert "The values differ past the tolerance of 0" in capsys.readouterr().out
    assert main([*command, "--tolerance", "1000%", "--format", "json"]) == 0
    assert json.loads(capsys.readouterr().out)["verification"]["passed"]
    assert main([*command, "--no-verify"]) == 0
    assert "The values" not in capsys.readouterr().out


@pytest.mark.parametrize("name", ["running_sum", "spectrum", "loop"])
def test_models_with_variables_spectra_and_loops_are_verified_too(name, tmp_path):
    made = ls.export(graphs.model(graphs.SPANNING[name]), tmp_path / "new.tflite")
    assert made and made.verification is not None
    assert any("not checked" in note for note in made.verification.notes) == (name == "running_sum")


def test_a_bad_input_is_refused_before_anything_is_written(tmp_path, capsys):
    np.save(tmp_path / "x.npy", np.ones(3, np.float32))
    command = ["fix", str(ls.sample_path("fallback")), "-o", str(tmp_path / "new.tflite")]
    assert main([*command, "--input", str(tmp_path / "x.npy")]) == 2
    assert "needs the shape" in capsys.readouterr().err and not (tmp_path / "new.tflite").exists()
    assert main([*command[:2], "--tolerance", "0"]) == 2
    assert main([*command, "--no-verify", "--tolerance", "0"]) == 2
