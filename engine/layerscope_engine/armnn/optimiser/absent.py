"""What Arm NN does about a listed backend that the target lacks: it passes over it, and fails if none is left."""

from dataclasses import replace

from layerscope_engine.support import Gate, Place, PlanOptions, PlanRecord, Problem, Reason, Severity


def with_absent_backends(plan: PlanRecord, asked: PlanOptions) -> PlanRecord:
    """Turns a plan that was made without the absent backends into the plan for the options that the user gave."""
    plan = replace(plan, options=replace(asked, route=plan.route))
    why = tuple(Reason(b.name, finding) for b in asked.backends if (finding := b.absence(asked.target)))
    if not why:
        return plan
    whole, notes = (Place(None, ""),), plan.notes
    others = [p for p in plan.problems if not any(r.finding == absent.finding for r in p.reasons for absent in why)]
    if not asked.present:
        others.append(Problem(Gate.BACKEND, Severity.FAILS, why, whole))
    elif asked.preferred is not asked.present[0]:
        others.append(Problem(Gate.BACKEND, Severity.FALLS_BACK, why, whole, backend=asked.present[0].name))
    else:
        notes += tuple(f"{r.finding.got} Arm NN passes over {r.backend}, and goes on without an error." for r in why)
    gates = list(Gate)
    ordered = sorted(others, key=lambda problem: (gates.index(problem.gate), problem.places != whole))
    return replace(plan, problems=tuple(ordered), notes=notes)
