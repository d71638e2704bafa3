"""The header of Weka's ARFF, below which the rows are delimited text."""

import re

from sspc_spark.errors import UserError
from sspc_spark.reading.inputs.dialect import SPACES, Dialect
from sspc_spark.reading.raw import check_width

_DATA = re.compile(r"(?im)^\s*@data\s*?$")
_ATTRIBUTE = re.compile(r"""(?im)^\s*@attribute\s+('(?:\\.|[^'])*'|"(?:\\.|[^"])*"|[^\s{]+)""")
_SAMPLE_CHARACTERS = 20_000


def is_arff(head: str) -> bool:
    return bool(re.match(r"(?i)(\s*%.*\n)*\s*@relation\b", head))


def read_arff_header(text: str) -> tuple[Dialect, list[str], int]:
    """How the rows are written, the columns' names, and where in `text` the rows start."""
    start = _DATA.search(text)
    names = _ATTRIBUTE.findall(text, 0, start.start()) if start else []
    if not start or not names:
        raise UserError("an ARFF file needs @attribute lines and then @data")
    check_width(len(names))
    data = text[start.end() : start.end() + _SAMPLE_CHARACTERS]
    if re.search(r"(?m)^\s*\{", data):
        raise UserError("sparse ARFF rows ({index value, ...}) are not read: save the dense form")
    headings = [re.sub(r"\\(.)", r"\1", name[1:-1]) if name[0] in "'\"" else name for name in names]
    quote = '"' if re.search(r'(?m)(^|,) *"', data) else "'"
    return Dialect("," if "," in data else SPACES, quote, "\\", True), headings, start.end()
