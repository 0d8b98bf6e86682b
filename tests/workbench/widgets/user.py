"""Works a view without a browser, through the messages and values that a browser would send."""

import html
import re
from unittest import mock

import ipywidgets
import numpy as np

from layerscope.widgets.background import wait_for_background
from layerscope.widgets.panes import Cards, Tabs
from layerscope_engine.formats.tflite import GraphBuilder, write_file

HOSTILE = ("<img src=x onerror=alert(1)>", "$x^$")


def write_hostile_model(path):
    """Its input, its layers and an unknown operator are named in HTML and in broken mathematics."""
    graph = GraphBuilder()
    last = graph.input(" ".join(HOSTILE), (1, 8, 8, 4))
    weights, biases = graph.constant(np.ones((4, 3, 3, 2), np.float32)), graph.constant(np.ones(4, np.float32))
    last = graph.add("CONV_2D", [last, weights, biases], name=HOSTILE[0], stride_h=1, stride_w=1)
    last = graph.add("TANH", [last], name=HOSTILE[1])
    output = graph.tensor("output", (1, 8, 8, 4))
    graph.operator(HOSTILE[0], [last], [output])
    write_file(graph.finish(output), path)
    return path


def write_deep_model(path, blocks=40):
    """Residual blocks of uneven branches, named as TensorFlow's converter names them."""
    graph = GraphBuilder()
    last, weights = graph.input("x", (1, 8)), graph.constant(np.ones((8, 8), np.float32))
    for block in range(blocks):
        dense = graph.add("FULLY_CONNECTED", [last, weights], name=f"block_{block}/dense;block_99/shared")
        gate = graph.add("LOGISTIC", [graph.add("TANH", [dense])])
        gated = graph.add("MUL", [graph.add("RELU", [dense]), gate])
        last = graph.add("ADD", [graph.add("ADD", [gated, graph.add("TANH", [last])]), last])
    write_file(graph.finish(last), path)
    return path


def live_widgets():
    return set(ipywidgets.widgets.widget._instances)


def in_sight(widget):
    """The widgets that show at this moment."""
    if "ls-hidden" not in widget._dom_classes:
        yield widget
        for child in getattr(widget, "children", ()):
            yield from in_sight(child)


def visible(widget):
    """The widgets that show once the work in the background is done."""
    wait_for_background()
    return in_sight(widget)


def find(view, label):
    """The first control in sight with this label."""
    found = (w for w in visible(view) if label in (getattr(w, "description", None), getattr(w, "label", None)))
    return next(found, None)


def markup_of(view):
    parts = (
        [item["body"] for item in w.items] if isinstance(w, Cards) else [w.value]
        for w in visible(view)
        if isinstance(w, Cards | ipywidgets.HTML)
    )
    return " ".join(part for listed in parts for part in listed)


def text_of(view):
    return html.unescape(re.sub(r"<[^>]*>", "", markup_of(view)))


def enter(view, label, value):
    """A dropdown takes the text of one of its choices."""
    control = find(view, label)
    if isinstance(control, ipywidgets.Dropdown):
        control.set_state({"index": control._options_labels.index(value)})
    else:
        control.set_state({"value": value})


def turn_to(view, name):
    next(w for w in visible(view) if isinstance(w, Tabs) and name in w.options).value = name


def press(view, label):
    """A button, or the first card's that has this label."""
    if button := find(view, label):
        return button.click()
    cards = (w for w in visible(view) if isinstance(w, Cards))
    holder, key = next((w, item["key"]) for w in cards for item in w.items if label in item["actions"])
    return holder._handle_custom_msg({"card": key, "action": label}, [])


def upload(view, label, name, content, piece=1 << 20):
    for at in range(0, max(len(content), 1), piece):
        find(view, label).take({"name": name, "size": len(content), "at": at}, [content[at : at + piece]])


def download(view, label):
    """The file's name and content, or None if the view says why there is none."""
    button = find(view, label)
    with mock.patch.object(button, "send") as send:
        button._handle_custom_msg({}, [])
        wait_for_background()
    answer, buffers = send.call_args.args
    return (answer["name"], *buffers) if buffers else None
