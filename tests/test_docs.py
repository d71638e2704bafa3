"""The examples of the README and the manual run, and links lead somewhere."""

import doctest
import re
import runpy
import shlex
from pathlib import Path

import pandas as pd

from benchmarks.generators import planted

ROOT = Path(__file__).resolve().parent.parent


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_examples_run(sspc, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    values, truth = planted(600, 6, seed=5, clusters=3)
    table = pd.DataFrame(values, columns=list("abcdef")).assign(kind="noise")
    for number, group in enumerate(truth):
        table.loc[group.rows, "kind"] = f"kind {number}"
    table.to_csv("table.csv", index=False)
    Path("shop.toml").write_text(blocks("docs/commands.md", "toml")[0])
    lines = "".join(blocks("README.md", "sh") + blocks("docs/commands.md", "sh")).splitlines()
    commands = [shlex.split(line, comments=True) for line in lines if re.match(r"\S*sspc ", line)]
    assert len(commands) >= 10
    for command in commands:
        status, out, err = sspc(*command[1:])
        assert status == 0 and out, (command, err)
    failed, tried = doctest.testfile(str(ROOT / "docs/results.md"), module_relative=False)
    assert failed == 0 < tried


def test_links_lead_to_files_and_headings():
    for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]:
        for file, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), (page, file)
            if heading:
                titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
                assert heading in anchors, (page, file, heading)


def test_the_options_page_is_current():
    page = runpy.run_path(str(ROOT / "docs/options.py"))["page"]()
    assert (ROOT / "docs/options.md").read_text() == page, "run python docs/options.py"
