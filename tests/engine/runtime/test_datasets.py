"""Calibration data, as people hold it."""

import tracemalloc

import numpy as np
import pytest
import torch

import layerscope as ls
from layerscope_engine.formats.tflite import GraphBuilder, lower
from layerscope_engine.runtime.datasets import samples_of
from tests.helpers.precision.nets import convolved, images, net

MODEL, DATA = net(convolved), images(3)


def two_inputs():
    g = GraphBuilder()
    return lower(g.finish(g.add("ADD", [g.input("a", (2, 3)), g.input("b", (1, 3))])))


def saved(folder, name, save, *arrays, **named):
    save(folder / name, *arrays, **named)
    return folder / name


def folder_of(folder):
    for number, image in enumerate(DATA):
        np.save(folder / f"{number}.npy", image)
    (folder / "notes.txt").write_text("Not a sample.")
    return folder


FORMS = {
    "stack": lambda _: DATA,
    "stack of batches": lambda _: DATA[:, None],
    "doubles": lambda _: DATA.astype(float),
    "tensor": lambda _: torch.from_numpy(DATA),
    "list": lambda _: list(DATA),
    "nested lists": lambda _: DATA.tolist(),
    "by name": lambda _: {"image": DATA},
    "generator of lists": lambda _: ([image[None]] for image in DATA),
    "function": lambda _: lambda: ({"image": image[None]} for image in DATA),
    "loader": lambda _: torch.utils.data.DataLoader(DATA, batch_size=2),
    "npy": lambda folder: str(saved(folder, "x.npy", np.save, DATA)),
    "column-major npy": lambda folder: saved(folder, "x.npy", np.save, np.asfortranarray(DATA)),
    "big-endian npy": lambda folder: saved(folder, "x.npy", np.save, DATA.astype(">f4")),
    "npz": lambda folder: saved(folder, "x.npz", np.savez_compressed, any_name=DATA),
    "npz with labels": lambda folder: saved(folder, "x.npz", np.savez, image=DATA, labels=np.arange(3)),
    "npz of samples": lambda folder: saved(folder, "x.npz", np.savez, *DATA),
    "folder": folder_of,
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_samples(form, tmp_path):
    got = [sample["image"] for sample in samples_of(MODEL, FORMS[form](tmp_path), "data")]
    assert np.array_equal(got, DATA[:, None]) and got[0].dtype == np.float32


def test_several_inputs_are_read_side_by_side(tmp_path):
    a, b = np.arange(18.0).reshape(6, 3), -np.arange(9.0).reshape(3, 3)
    pairs = list(zip(a.reshape(3, 2, 3), b, strict=True))
    for data in ([a, b], {"b": b, "a": a}, pairs, saved(tmp_path, "x.npz", np.savez, a, b)):
        last = list(samples_of(two_inputs(), data, "data"))[2]
        assert np.array_equal(last["a"], a[4:]) and np.array_equal(last["b"], b[2:])
    for data, message in (([a, b[:2]], "'b' has 2 samples"), ({"a": a}, "No values were given for b")):
        with pytest.raises(ls.LayerscopeError, match=message):
            list(samples_of(two_inputs(), data, "data"))


def test_a_wrong_number_of_arrays_is_stated():
    with pytest.raises(ls.LayerscopeError, match=r"Expected 2 input.*not 3"):
        list(samples_of(two_inputs(), [DATA] * 3, "data"))


def with_value(value):
    spoilt = DATA.astype(float)
    spoilt[2, 0, 0, 0] = value
    return spoilt


def cut_short(folder):
    path = saved(folder, "x.npy", np.save, DATA)
    path.write_bytes(path.read_bytes()[:-9])
    return path


FAULTS = {
    "real inputs.*'random'": lambda _: None,
    "no samples": lambda _: [],
    "holds no samples": lambda _: DATA[:0],
    "holds no .npy": lambda folder: folder,
    "Sample 2 has NaN in input 'image'": lambda _: with_value(np.nan),
    "Sample 2 has an infinite value": lambda _: with_value(1e300),
    "1×8×8×4, or N×8×8×4 for N samples, not 3×4×8×8. Are the channels": lambda _: DATA.transpose(0, 3, 1, 2),
    "not 3×7×8×4": lambda folder: saved(folder, "x.npy", np.save, DATA[:, 1:]),
    "needs float32 values": lambda _: DATA.astype(np.uint8),
    "Expected 1 input": lambda _: [(image, 7) for image in DATA],
    "Did you mean 'image'": lambda _: {"images": DATA},
    "Expected arrays": lambda _: 100,
    "does not exist": lambda folder: folder / "x.npy",
    "ends early": cut_short,
    "type object": lambda folder: saved(folder, "x.npy", np.save, np.array([{}])),
    "not a whole .npy or .npz": lambda folder: saved(folder, "x.npz", lambda path: path.write_text("1, 2")),
}


@pytest.mark.parametrize("message", FAULTS)
def test_bad_data_gets_a_clear_error(message, tmp_path):
    with pytest.raises(ls.LayerscopeError, match=f"calibration: .*{message}"):
        ls.quantize(MODEL, calibration=FAULTS[message](tmp_path))


def test_random_data_is_seeded_and_the_model_says_so():
    first, again, other = (ls.quantize(MODEL, calibration="Random", seed=seed) for seed in (1, 1, 2))
    assert first.layers == again.layers != other.layers and "random data" in first.changes[0]


@pytest.mark.parametrize(("name", "save"), [("x.npy", np.save), ("x.npz", np.savez)])
def test_memory_does_not_grow_with_the_samples(name, save, tmp_path):
    def peak(count):
        path = saved(tmp_path, name, save, images(count))
        tracemalloc.start()
        ls.quantize(MODEL, calibration=path, progress=False)
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    peak(1)
    assert peak(600) - peak(50) < images(550).nbytes / 5
