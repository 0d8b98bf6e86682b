"""Compares the parser route's network with the layers that the real parser lists."""

import json

from layerscope_engine.layers import Layer


def _plain(value):
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return f"{value:.6g}" if isinstance(value, float) else value


def _listed(named_layers):
    return sorted(json.dumps([name, _plain(layer.to_dict())], sort_keys=True) for name, layer in named_layers)


def ours(network):
    return _listed((node.name, node.layer) for node in network.graph.nodes)


def theirs(parsed):
    return _listed((case["name"], Layer.from_dict(case)) for case in parsed)
