"""A torch module's inputs: given as examples, or guessed."""

import numpy as np
import pytest
import torch
from torch import nn

import layerscope as ls


class DynamicCache:
    pass


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(10, 4)

    def forward(self, text, attention_mask=None, use_cache=True):
        hidden = self.table(text) if attention_mask is None else self.table(text) * attention_mask[..., None]
        return (hidden, DynamicCache()) if use_cache else hidden


class Encoder(Decoder):
    def forward(self, input_ids, attention_mask):
        return super().forward(input_ids, attention_mask, use_cache=False)


def test_examples_give_shapes_types_and_other_arguments():
    module, ids = Decoder(), torch.tensor([[1, 2, 3]], dtype=torch.int32)
    model = ls.load(module, example_inputs={"text": ids, "use_cache": False})
    assert [(name, str(model.tensors[name])) for name in model.inputs] == [("text", "1×3 Signed32")]
    np.testing.assert_allclose(ls.run(model, [ids])[0], module(ids, use_cache=False).detach())
    resized = ls.load(model, {"text": (2, 5)})
    assert str(resized.tensors["text"]) == "2×5 Signed32" and resized.changes == ("Resize text to 2×5.",)


@pytest.mark.parametrize("examples", [torch.ones(2, 3), (torch.ones(2, 3),), [np.ones((2, 3), np.float32)]])
def test_examples_are_a_tensor_or_a_sequence(examples):
    assert ls.load(nn.Linear(3, 4), example_inputs=examples).layers[-1].output.shape == (2, 4)


@pytest.mark.parametrize(
    ("examples", "message"), [((), "do not fit"), ({"x": 1}, "do not fit"), ([(2, 3)], "no tensor")]
)
def test_examples_that_do_not_fit_say_so(examples, message):
    with pytest.raises(ls.LayerscopeError, match=message):
        ls.load(nn.Linear(3, 4), example_inputs=examples)


def test_a_failure_is_not_blamed_on_a_wrong_guess():
    with pytest.raises(ls.LayerscopeError, match=r"\(int64\).*DynamicCache.*use_cache=False"):
        ls.load(Decoder(), {"text": (1, 3)})


def test_an_attention_mask_is_guessed_to_be_integers():
    model = ls.load(Encoder(), {"input_ids": (1, 3), "attention_mask": (1, 3)})
    assert {model.tensors[name].dtype for name in model.inputs} == {"Signed64"}
