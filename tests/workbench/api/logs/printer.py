"""Writes documents as Arm NN's JsonPrinter does, for what no run under emulation produces."""

import itertools

_SERIALS = itertools.count(1)


def measurement(label, microseconds):
    values = ",\n".join(f"{value:.6f}" for value in microseconds)
    return label, f'"type": "Measurement",\n"raw": [\n{values}\n],\n"unit": "us"'


def event(label, microseconds, *children, start=0):
    starts = [start + run for run in range(len(microseconds))]
    parts = [*children, measurement("Wall clock time", microseconds), measurement("Wall clock time (Start)", starts)]
    return label, ",\n".join(['"type": "Event"', *map(_printed, parts)])


def _printed(entry):
    return f'"{entry[0]}_#{next(_SERIALS)}": {{\n{entry[1]}\n}}'


def document(whole, *workloads, start=0):
    inference = event("inference_measurements", whole, event("Execute", whole, *workloads), start=start)
    return f'{{\n"ArmNN": {{\n{_printed(inference)}\n}}\n}}\n'
