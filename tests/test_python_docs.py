import doctest
from pathlib import Path

PAGE = Path(__file__).resolve().parent.parent / "docs" / "python.md"


def test_the_examples_give_what_the_page_shows(spark, tmp_path):
    failed, attempted = doctest.testfile(
        str(PAGE), module_relative=False, globs={"folder": tmp_path}, encoding="utf-8"
    )
    assert attempted and not failed
