"""The page on what later releases of Arm NN change, from the rules' endings."""

from collections import defaultdict

from layerscope_engine.support import RULES

from .markdown import table

INTRODUCTION = """# Later releases

These releases of Arm NN end a rule of 23.08, or some of its cases. The facts are from Arm's source and release notes:
see [Verdicts](../verdicts.md#later-releases)."""


def pages():
    ended = defaultdict(list)
    for name, rule in sorted(RULES.items()):
        for ending in rule.endings:
            ended[ending.release, ending.change].append(f"`{name}`")
    rows = [[release, f"It {change}.", ", ".join(rules)] for (release, change), rules in sorted(ended.items())]
    return {"later-releases.md": [INTRODUCTION, table(["Release", "Change", "Rules"], rows)]}
