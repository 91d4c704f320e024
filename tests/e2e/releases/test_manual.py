"""The manual's links lead somewhere, and its findings are the provider's."""

import re

import pytest

from lab.paths import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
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
    table = (ROOT / "provider/model/finding_codes.h").read_text()
    return dict(re.findall(r'\{"([a-z-]+)",\s*Consequence::(\w+)\}', table))


def test_the_findings_page_has_each_code_once_under_its_consequence():
    listed = []
    for section in (ROOT / "docs/findings.md").read_text().split("\n## ")[1:]:
        heading = section.partition("\n")[0]
        for cell in re.findall(r"^\| (`.*?) \|", section, re.MULTILINE):
            listed += [(code, CONSEQUENCES[heading]) for code in re.findall(r"`([a-z-]+)`", cell)]

    assert sorted(listed) == sorted(declared_codes().items())


def test_each_code_is_expected_by_some_test():
    files = [*ROOT.glob("tests/e2e/*/test_*.py"), *ROOT.glob("tests/unit/*/*_test.cpp")]
    tests = "".join(file.read_text() for file in files)
    expected = re.findall(r'(?:"|\[|blocker |warning |note )([a-z-]+)(?=[]",])', tests)

    assert declared_codes().keys() <= set(expected)
