"""Reads the findings out of a preview's text."""

import re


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
