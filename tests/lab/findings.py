"""Reads the findings and the offers out of a preview's text."""

import re
import textwrap

import yaml

from lab.loop import Json


def findings(output: str, subject: str) -> list[tuple[str, str]]:
    """Each text from the subject to the next code, and that code."""
    return re.findall(rf"{re.escape(subject)}: (.*?)\[([a-z-]+)\]$", output, re.DOTALL | re.MULTILINE)


def finding(output: str, subject: str, code: str) -> str:
    texts = [text for text, its_code in findings(output, subject) if its_code == code]
    assert texts, f"no {code} for {subject} in:\n{output}"
    return texts[0]


def blockers(output: str) -> str:
    assert "Nothing was changed" in output, output
    return output.partition("Nothing was changed")[2]


def warnings(output: str) -> str:
    return re.split(r"\d+ warnings?[.:]", output)[-1].partition("Nothing was changed")[0]


def plan_line(output: str, subject: str) -> str:
    """What the plan says of a subject that needs no action."""
    lines = re.findall(rf"^ *(?:Accepted for )?{re.escape(subject)}: .*$", output, re.MULTILINE)
    assert lines, f"no line on {subject} in:\n{output}"
    return "\n".join(lines)


def offered_block(output: str) -> str:
    """The overrides that a refusal prints, as a user would copy them."""
    block = re.search(r"^ *overrides(:| = \[)\n(?: *(?:- )?\{.*\n)+(?: *\]\n)?", output, re.MULTILINE)
    assert block, f"no overrides in:\n{output}"
    return block[0]


def offered(output: str) -> Json:
    """Pulumi's block, as a part of `rollout`."""
    rollout: Json = yaml.safe_load(textwrap.dedent(offered_block(output)))
    return rollout


def advised_hook(text: str) -> Json:
    """The preStop sleep that a finding prints, as a patch that also takes a container's own hook away."""
    advice = re.search(r"`(lifecycle: .*?)`", text)
    assert advice, f"no hook in:\n{text}"
    hook: Json = yaml.safe_load(advice[1])
    hook["lifecycle"]["preStop"]["exec"] = None
    return hook
