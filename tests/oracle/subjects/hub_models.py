"""Exports four public models from Hugging Face, and runs each file in the real Arm NN against the source's values.

It downloads them by name, and needs timm, torchvision, transformers and onnxruntime beside layerscope.
"""

import tempfile
import time
from pathlib import Path

import numpy as np

import layerscope as ls

from .. import oracle

TOLERANCE = 1e-3
"""For the norm of an output's difference over that of the source's output."""
SENTENCE = "Which backend takes each layer?"
_NO_WORK = {"Input", "Output", "Constant", "MemCopy"}


def _of_module(module, shape):
    import torch

    x = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    with torch.no_grad():
        made = module.eval()(x)
    outputs = [made] if isinstance(made, torch.Tensor) else made.values()
    return module, {"example_inputs": x}, [x.numpy()], [output.numpy() for output in outputs]


def resnet():
    import timm

    return _of_module(timm.create_model("hf_hub:timm/resnet18.a1_in1k", pretrained=True), (1, 3, 224, 224))


def dinov2():
    from transformers import AutoModel

    return _of_module(AutoModel.from_pretrained("facebook/dinov2-small"), (1, 3, 224, 224))


def whisper():
    from transformers import WhisperModel

    return _of_module(WhisperModel.from_pretrained("openai/whisper-tiny").encoder, (1, 80, 3000))


def minilm():
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from transformers import AutoTokenizer

    name = "Xenova/all-MiniLM-L6-v2"
    path = hf_hub_download(name, "onnx/model.onnx")
    tokens = AutoTokenizer.from_pretrained(name)(SENTENCE, padding="max_length", max_length=32, return_tensors="np")
    session = onnxruntime.InferenceSession(path)
    feed = {each.name: tokens[each.name].astype(np.int64) for each in session.get_inputs()}
    return path, {"shapes": {key: x.shape for key, x in feed.items()}}, list(feed.values()), session.run(None, feed)


MODELS = {maker.__name__: maker for maker in (resnet, minilm, dinov2, whisper)}


def _in_armnn(path, inputs):
    model = ls.load(path)
    files = [str(path.with_name(f"{number}.raw")) for number in range(len(inputs))]
    for name, values, file in zip(model.inputs, inputs, files, strict=True):
        values.astype(model.tensors[name].dtype.storage).tofile(file)
    (answer,) = oracle.ask("model", "CpuAcc,CpuRef", [{"path": str(path), "run": True, "inputs": files}])
    return answer


def _is_right(name, folder):
    source, sizes, inputs, expected = MODELS[name]()
    start = time.perf_counter()
    made = ls.export(source, folder / f"{name}.tflite", target="armv8.0", inputs=inputs, **sizes)
    print(f"{made.plan.headline} It took {time.perf_counter() - start:.0f} s.", flush=True)
    if not made or made.verification is None:
        print(made)
        return False
    print(f"    The engine: {made.verification.headline}", flush=True)
    answer = _in_armnn(made.path, inputs)
    if "outputs" not in answer:
        print(f"    Arm NN: {answer.get('throws') or answer.get('crashes')}")
        return False
    slow = {layer["layer"] for layer in answer["placed"] if layer["backend"] != "CpuAcc"} - _NO_WORK
    pairs = zip(answer["outputs"], expected, strict=True)
    off = np.max([np.linalg.norm(np.array(got, float) - right.ravel()) / np.linalg.norm(right) for got, right in pairs])
    print(f"    Arm NN: off by {off:.1e}; on CpuRef: {', '.join(sorted(slow)) or 'nothing'}", flush=True)
    return not slow and off <= TOLERANCE


def add_arguments(parser):
    parser.add_argument("--only", choices=MODELS, action="append", help="repeat it (default: all)")


def compare(args):
    with tempfile.TemporaryDirectory() as folder:
        return [name for name in args.only or MODELS if not _is_right(name, Path(folder))]
