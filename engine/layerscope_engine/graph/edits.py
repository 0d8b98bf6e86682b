"""Edits. Each takes a Model and returns a changed copy, which shares all that stays with the original."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from layerscope_engine.base.errors import LayerscopeError, brief
from layerscope_engine.tensors import TensorInfo
from layerscope_engine.tensors.quantisation import recoded

from .builder import ModelBuilder
from .derived import Derived, Given, bound
from .index import Index, live_nodes
from .model import Model
from .node import Node, renamed, with_tensors

Nodes = tuple[Node, ...]


def check(model: Model) -> None:
    """Raises a LayerscopeError unless every value that a model reads is there by then."""
    known = {*model.inputs, *model.constants}
    if unknown := known - model.tensors.keys():
        raise LayerscopeError(f"The tensors of {model.name} lack {brief(min(unknown))}.")
    for node in model.nodes:
        who = f"The {node.layer.kind} layer {brief(node.name)}"
        if (len(node.inputs), len(node.outputs)) != (len(node.layer.sources), len(node.layer.results)):
            raise LayerscopeError(f"{who} has another number of tensors than its node has values.")
        for name in node.inputs:
            if name not in known:
                raise LayerscopeError(f"{who} reads {brief(name)}, which is no input, constant or earlier result.")
        for name in node.outputs:
            if name not in model.tensors:
                raise LayerscopeError(f"{who} writes {brief(name)}, which the model's tensors lack.")
        known.update(node.outputs)
    for name in model.outputs:
        if name not in known:
            raise LayerscopeError(f"No layer of {model.name} computes its output {brief(name)}.")


def without_unused_values(model: Model) -> Model:
    """Drops the tensors and constants that no node, input or output refers to."""
    used = {*model.inputs, *model.outputs, *(name for node in model.nodes for name in node.inputs + node.outputs)}
    return replace(
        model,
        tensors={name: info for name, info in model.tensors.items() if name in used},
        constants={name: weights for name, weights in model.constants.items() if name in used},
        foreign_types={name: kind for name, kind in model.foreign_types.items() if name in used},
    )


def with_nodes(model: Model, nodes: Sequence[Node]) -> Model:
    """Gives a model other nodes, less those that the change leaves with no reader.

    A node that nothing read before stays: it may be there for its effect, as one that sets a variable is.
    """
    before = Index(model.nodes, model.outputs)
    was_read = {name for name in model.tensors if name in before.outputs or before.readers(name)}
    idle = {node for node in nodes if not node.rewritten and was_read.isdisjoint(node.outputs)}
    return without_unused_values(replace(model, nodes=tuple(live_nodes(nodes, model.outputs, idle))))


def splice(builder: ModelBuilder, chain: Model, inputs: Sequence[str], outputs: Sequence[str] = ()) -> list[str]:
    """Adds a chain that reads these values, and returns its outputs. New values take the names in `outputs`."""
    names = dict(zip(chain.inputs, inputs, strict=True))
    given = {inner: builder.constants.get(outer) or Given(outer) for inner, outer in names.items()}
    wanted = dict(zip(chain.outputs, outputs, strict=False))
    prefix = f"{outputs[0]}/" if outputs else ""
    for name, weights in chain.constants.items():
        names[name] = builder.constant(wanted.get(name, prefix + name), chain.tensors[name], bound(weights, given))
    for node in chain.nodes:
        hints = [wanted.get(name, prefix + name) for name in node.outputs]
        made = builder.node(node.layer, [names[name] for name in node.inputs], hints, operation=node.operation)
        names.update(zip(node.outputs, made, strict=True))
    return [names[name] for name in chain.outputs]


def reading(chain: Model, values: Sequence[str]) -> Model:
    """Returns a chain whose inputs are these values, in order. One value can stand for several of its inputs."""
    builder = ModelBuilder()
    for inner, outer in zip(chain.inputs, values, strict=True):
        if outer not in builder.tensors:
            builder.input(outer, chain.tensors[inner])
    return builder.finish(splice(builder, chain, values))


def extracted(model: Model, nodes: Nodes) -> Model:
    """Returns some consecutive nodes as a model of their own. Its outputs are the results that they do not read."""
    read = dict.fromkeys(name for node in nodes for name in node.inputs)
    made = dict.fromkeys(name for node in nodes for name in node.outputs)
    return Model(
        nodes,
        {name: model.tensors[name] for name in read | made},
        inputs=tuple(name for name in read if name not in made and name not in model.constants),
        outputs=tuple(name for name in made if name not in read),
        constants={name: model.constants[name] for name in read if name in model.constants},
    )


def substituted(model: Model, chains: Mapping[Nodes, Model]) -> Model:
    """Puts a chain in the place of each group of nodes.

    A chain's inputs are named as in the model, and its outputs are in the order of those that `extracted` gives.
    """
    replaced = {name for nodes in chains for node in nodes for name in node.outputs}
    builder = ModelBuilder()
    builder.tensors = {name: info for name, info in model.tensors.items() if name not in replaced}
    builder.constants = dict(model.constants)
    groups = {node: nodes for nodes in chains for node in nodes}
    for node in model.nodes:
        if node not in groups:
            builder.nodes.append(node)
        elif node is groups[node][-1]:
            chain, first = _reading_constants_of(model, chains[groups[node]]), len(builder.nodes)
            builder.begin(node.name, node.operator, node.operator_type)
            splice(builder, chain, chain.inputs, extracted(model, groups[node]).outputs)
            builder.nodes[first:] = [replace(new, rewritten=True) for new in builder.nodes[first:]]
    return with_nodes(replace(model, tensors=builder.tensors, constants=builder.constants), builder.nodes)


def _reading_constants_of(model: Model, chain: Model) -> Model:
    """Turns the constants that a chain has from the model into its inputs, so that they are not copied."""
    shared = [name for name, weights in chain.constants.items() if model.constants.get(name) is weights]
    own = {name: weights for name, weights in chain.constants.items() if name not in shared}
    return replace(chain, inputs=(*chain.inputs, *shared), constants=own)


def cut(model: Model, inputs: Sequence[str], outputs: Sequence[str]) -> Model:
    """Keeps what leads to `outputs`, and starts from `inputs` wherever it reaches one of them."""
    sources = [node for node in model.nodes if not set(node.outputs).issubset(inputs)]
    nodes = live_nodes(sources, outputs)
    if computed := [name for node in nodes for name in node.outputs if name in inputs]:
        raise LayerscopeError(f"{brief(computed[0])} cannot be an input: its layer is needed for another result.")
    needed = {*outputs, *(name for node in nodes for name in node.inputs)}
    for name in inputs:
        if name in model.constants or name not in needed:
            raise LayerscopeError(f"{brief(name)} cannot be an input: it is a constant, or leads to no output.")
    kept = tuple(dict.fromkeys([*inputs, *(name for name in model.inputs if name in needed)]))
    return without_unused_values(replace(model, nodes=tuple(nodes), inputs=kept, outputs=tuple(outputs)))


def bypassed(model: Model, nodes: Nodes) -> Model:
    """Removes nodes that give one result of the shape and type of their first input. Its readers get that input."""
    piece = extracted(model, nodes)
    source, results = nodes[0].inputs[:1], piece.outputs
    given, made = ([model.tensors[name].replace(constant=False) for name in side] for side in (source, results))
    if not given or given != made:
        raise LayerscopeError(
            f"It cannot be left out: it turns {' and '.join(map(str, given)) or 'nothing'} into "
            f"{' and '.join(map(str, made)) or 'nothing'}."
        )
    names = {results[0]: source[0]}
    kept = [renamed(node, names) if results[0] in node.inputs else node for node in model.nodes if node not in nodes]
    return with_nodes(replace(model, outputs=tuple(names.get(name, name) for name in model.outputs)), kept)


def retyped(model: Model, change: Callable[[str, TensorInfo], TensorInfo]) -> Model:
    """Describes each value anew, to its layers too. Constants keep their numbers, in their new type and shape."""
    tensors = {name: change(name, info) for name, info in model.tensors.items()}
    changed = {name for name, info in tensors.items() if info != model.tensors[name]}
    nodes = []
    for node in model.nodes:
        if not changed.isdisjoint(node.inputs + node.outputs):
            sources, results = ([tensors[name] for name in side] for side in (node.inputs, node.outputs))
            node = replace(node, layer=with_tensors(node.layer, sources, results), rewritten=True)
        nodes.append(node)
    constants = {
        name: Derived(recoded, (weights,), tensors[name], (model.tensors[name], tensors[name]))
        for name, weights in model.constants.items()
        if name in changed
    }
    return replace(model, nodes=tuple(nodes), tensors=tensors, constants={**model.constants, **constants})
