"""The manual's links lead somewhere, and its findings are the provider's."""

import re
import subprocess

import pytest
import yaml

from lab.paths import ROOT, product_dir

MANUAL = sorted(ROOT.glob("docs/*.md"))
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *MANUAL]
CONSEQUENCES = {
    "Data would be lost": "dataLoss",
    "Requests would fail": "downtime",
    "A pod would not come back": "noReturn",
    "The last workloads would stop": "lastWorkloads",
    "A setting would be lost": "lostSetting",
    "The run would stall": "stall",
    "It cannot be checked": "unchecked",
    "A permission is missing": "notPermitted",
    "It cannot be done": "impossible",
    "It cannot be done yet": "notYet",
    "A gate is closed": "closedGate",
    "Warnings": "delay",
    "Lines of the plan": "none",
}


def prose_of(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors_of(page):
    headings = re.findall(r"^#+ (.+)$", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^-\w ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_of(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose_of(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in links]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_has_its_file_and_heading(page):
    for target, anchor in links_of(page):
        assert target.exists()
        assert not anchor or anchor in anchors_of(target), target


def test_each_page_is_linked_from_another():
    assert set(PAGES[1:]) <= {target for page in PAGES for target, _ in links_of(page) if target != page}


def declared_codes():
    table = "".join(header.read_text() for header in ROOT.glob("provider/**/*finding*.h"))
    return dict(re.findall(r'\{"([a-z-]+)",\s*Consequence::(\w+)\}', table))


def test_the_findings_page_has_each_code_once_under_its_consequence():
    listed = []
    for section in (ROOT / "docs/findings.md").read_text().split("\n### ")[1:]:
        heading = section.partition("\n")[0]
        for cell in re.findall(r"^- (`.*?`):\s", section, re.MULTILINE):
            listed += [(code, CONSEQUENCES[heading]) for code in re.findall(r"`([a-z-]+)`", cell)]

    assert sorted(listed) == sorted(declared_codes().items())


def test_each_code_is_expected_by_some_test():
    files = [*ROOT.glob("tests/e2e/*/test_*.py"), *ROOT.glob("tests/unit/*/*_test.cpp")]
    tests = "".join(file.read_text() for file in files)
    expected = re.findall(r'(?:"|\[|blocker |warning |note )([a-z-]+)(?=[]",])', tests)

    assert declared_codes().keys() <= set(expected)


def test_the_manual_stays_short():
    assert len(MANUAL) <= 24
    assert sum(len(page.read_text().split()) for page in MANUAL) <= 28_000


def help_of(command):
    program = product_dir() / "safenodepool"
    return subprocess.run([program, "help", command], capture_output=True, text=True, check=True).stdout


def flags_in(text):
    return set(re.findall(r"(?<![-\w])--[a-z][-a-z]*", text))


def test_each_command_line_has_only_flags_of_its_command():
    text = "\n".join(page.read_text() for page in PAGES)
    lines = re.findall(r"(?:^|`)safenodepool ([a-z]+)\b([^`\n&]*)", text, re.MULTILINE)
    commands = {command for command, _ in lines} - {"help", "completion"}
    known = {command: flags_in(help_of(command)) for command in commands}

    assert {"check", "move", "status", "undo"} <= commands
    for command, rest in lines:
        assert flags_in(rest) <= known.get(command, set()), f"safenodepool {command}{rest}"


def test_the_commands_page_has_each_flag_that_moves_pods():
    documented = flags_in((ROOT / "docs/cli.md").read_text())

    for command in "check", "move", "undo":
        assert flags_in(help_of(command)) - {"--help"} <= documented


def test_each_variable_is_read_somewhere():
    sources = [
        *ROOT.glob("provider/**/*.cpp"),
        *ROOT.glob("tests/simulator/*.cpp"),
        ROOT / "tests/lab/paths.py",
    ]
    code = "".join(file.read_text() for file in sources)
    named = {
        name
        for page in PAGES
        for name in re.findall(
            r"\b(?:SAFENODEPOOL|EXOSCALE|ARM|AZURE|GOOGLE|CLOUDSDK|SCW)_[A-Z_]+", page.read_text()
        )
    }

    assert named and not {name for name in named if name not in code}


def test_the_provider_accepts_each_rollout_block(lab, sks):
    text = "\n".join(page.read_text() for page in MANUAL).replace("${slackUrl}", "http://127.0.0.1:9/")
    blocks = [
        yaml.safe_load(block) for block in re.findall(r"```yaml\n((?:rollout|hooks):.*?)```", text, re.DOTALL)
    ]
    stack = lab.stack(sks)

    assert len(blocks) >= 3
    for block in blocks:
        stack.edit(rollout=block.get("rollout", block))
        stack.preview()
