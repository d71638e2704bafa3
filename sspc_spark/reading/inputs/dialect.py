"""How a text file is written: its encoding, separator and quotes."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc

from sspc_spark.errors import UserError

SPACES = " "  # as a delimiter: any run of spaces and tabs
COMMENT_SIGNS = ("#", "//", "%", "!")
LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")

_UNIT_SEPARATOR = "\x1f"  # is in no text: it replaces runs of spaces, and leaves one column whole
# Among more candidates than these, a few letters in a table of digits are guessed wrongly.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_SAMPLE_RECORDS, _SAMPLE_CHARACTERS = 500, 20_000
_QUOTED = r'(?<![^,;|\s])"(?:[^"]|"")*+"'
_RECORD = re.compile(rf'(?:[^"\r\n]++|{_QUOTED}|")++')  # a line, or several inside quotes
_COMMENT = re.compile(r"(#|//|%|!)(?![^\s,;|]*[,;|\t])")  # but #12,5,7 is a record
_DIGIT = re.compile(r"\d")
# Quoted text, and a decimal comma in a number that spaces set off.
_NO_SEPARATORS = re.compile(
    rf"{_QUOTED}|(?<=[^,] )-?\d+,\d+(?!\S)|^-?\d+,\d+(?= +-?\d+(,\d+)?(?!\S))"
)
_ALIGNED = re.compile(r"\d {2,}-?\d|(?<![\d.])\d+\.\d+ -?\d+\.\d")


@dataclass(frozen=True)
class Dialect:
    delimiter: str = ","
    quote: str = '"'
    escape: str | None = None
    is_arff: bool = False

    @property
    def separator(self) -> str:
        """Between the fields of `regular` text."""
        return _UNIT_SEPARATOR if self.delimiter == SPACES else self.delimiter

    @property
    def quoted(self) -> str:
        """A pattern for a field in quotes."""
        q = self.quote
        return rf"{q}(?:[^{q}\\]|\\[\s\S]|{q}{q})*{q}" if self.escape else f"(?:{q}[^{q}]*{q})+"

    def regular(self, text: str) -> str:
        """With one character between fields and no spaces before a quote, as parsers expect."""
        steps = [(r"(?m)^[ \t]*%.*", "")] if self.is_arff else []
        if self.delimiter == SPACES:
            steps.append((rf"[ \t]*({self.quoted}|[^ \t\r\n]+)[ \t]*", "\\1" + _UNIT_SEPARATOR))
            steps.append((_UNIT_SEPARATOR + r"(\r|\n|$)", r"\1"))
        elif self.quote in text and f" {self.quote}" in text:
            spaced = rf"({re.escape(self.delimiter)}) +({self.quoted})"
            steps.append((rf"({self.quoted})|{spaced}", r"\1\2\3"))
        for pattern, replacement in steps:
            text = pc.replace_substring_regex(pa.scalar(text), pattern, replacement).as_py()
        return text

    def rows(self, lines: Iterator[str]) -> Iterator[list[str]]:
        """The stripped fields of `regular` lines, however many each has."""
        how = {"delimiter": self.separator, "quotechar": self.quote, "escapechar": self.escape}
        try:
            for row in csv.reader(lines, **how):  # type: ignore[arg-type]
                yield [cell.strip() for cell in row]
        except csv.Error as error:
            raise UserError(f"the input is no table ({error}): is a quote left open?") from None


def decoded(data: bytes, encoding: str | None) -> tuple[str, str]:
    """The text, and the encoding that it was read in."""
    import chardet

    data = data.removesuffix(b"\x1a")  # DOS ends a file so, and Hive separates fields by \x01
    known = {"include_encodings": _ENCODINGS, "max_bytes": len(data) + 1}
    encoding = encoding or chardet.detect(data.replace(b"\x01", b","), **known)["encoding"]  # type: ignore[arg-type]
    if encoding is None:
        raise UserError("the input is neither text nor a format that is known here: give --format")
    return data.decode(encoding, "replace").removeprefix("\ufeff"), encoding.lower()


def find_dialect(head: str, delimiter: str | None, decimal: str | None) -> Dialect:
    """`head` is the start of the text. `delimiter` and `decimal` are what the user said."""
    from clevercsv import Detector

    if not (sample := _sample(head)):
        raise UserError("the input is empty")
    bare = [_NO_SEPARATORS.sub("", record) for record in sample]
    signs = ";\t|" if decimal == "comma" and '"' not in "".join(sample) else ",;\t|"
    common = [sign for sign in signs if 2 * sum(sign in record for record in bare) >= len(bare)]
    candidates = [delimiter] if delimiter else common
    # Spaces and units inside cells would only hide from CleverCSV that they are numbers.
    text = re.sub(r"[ \xa0\u202f$€£%]+", "" if common else " ", "\n".join(sample))
    found = Detector().detect(text, delimiters=candidates or [SPACES])
    if found is None and len(candidates) > 1:
        either = " or ".join(map(repr, candidates))
        raise UserError(f"the fields could be separated by {either}: say which with --delimiter")
    return Dialect(
        delimiter or (found and found.delimiter) or "".join(candidates[:1]) or _UNIT_SEPARATOR,
        "'" if found and found.quotechar == "'" else '"',
        "\\" if found and found.escapechar == "\\" else None,
    )


def _sample(head: str) -> list[str]:
    """Records that are rich in digits and far from either end, as titles and legends are not."""
    records = (record[0].strip(" ") for record in _RECORD.finditer(head))
    sample = list(islice(filter(str.strip, records), _SAMPLE_RECORDS))
    sample = [record for record in sample if not _COMMENT.match(record)] or sample
    shares = [len(_DIGIT.findall(record[:200])) / len(record[:200]) for record in sample]
    high = sorted(shares)[-max(3, len(sample) // 10) :][:1]
    sample = [record for record, share in zip(sample, shares, strict=True) if 2 * share >= high[0]]
    length = max(3, _SAMPLE_CHARACTERS * len(sample) // (1 + sum(map(len, sample))))
    margin = max(len(sample) // 4, (len(sample) - length) // 2)
    sample = sample[margin : len(sample) - margin]
    # Where numbers are aligned by spaces, a tab is only more of them.
    is_aligned = all(_ALIGNED.search(re.sub(_QUOTED, "", record)) for record in sample)
    return [record.replace("\t", " ") for record in sample] if is_aligned else sample
