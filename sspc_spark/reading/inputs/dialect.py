"""How a text file is written: its encoding, separator, quotes and header."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice

from sspc_spark.errors import UserError
from sspc_spark.options.reading import ReadingOptions
from sspc_spark.reading.inputs.header import HEAD_ROWS, find_header, head_rows, trimmed
from sspc_spark.reading.names import quoted
from sspc_spark.reading.raw import check_width

HEAD_BYTES = 4 * 2**20  # how much of a file is looked at to settle its dialect

_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\x1f"  # for a file of one column
# Among more candidates than these, a few letters in a table of digits are guessed wrongly.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_SNIFFED_ROWS, _SNIFFED_CHARACTERS = 40, 20_000
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_QUOTED = r'(?<![^,;|\s])"(?:[^"]|"")*+"'
_RECORD = re.compile(rf'(?:[^"\r\n]++|{_QUOTED}|")++')  # a line, or several inside quotes
_ARFF_DATA = re.compile(r"(?im)^\s*@data\s*?$")
_ARFF_ATTRIBUTE = re.compile(r"""(?im)^\s*@attribute\s+('(?:\\.|[^'])*'|"(?:\\.|[^"])*"|[^\s{]+)""")


@dataclass(frozen=True)
class Dialect:
    delimiter: str = ","  # a space stands for any run of spaces and tabs
    quote: str = '"'
    escape: str | None = None
    headings: list[str] = field(default_factory=list)  # one for each field
    header: list[str] | None = None  # as written
    skipped: list[list[str]] = field(default_factory=list)  # titles above it, units below
    is_arff: bool = False
    notes: list[str] = field(default_factory=list)

    def reader(self, lines: Iterator[str], strict: bool = False) -> Iterator[list[str]]:
        if self.delimiter == " ":
            lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
        rows = csv.reader(
            lines,
            delimiter=self.delimiter,
            quotechar=self.quote,
            escapechar=self.escape,
            skipinitialspace=True,
            strict=strict,
        )
        return ([cell.strip() for cell in row] for row in rows)


def lines_of(text: str) -> Iterator[str]:
    return (line[0] for line in _LINE.finditer(text))


def find_encoding(head: bytes, options: ReadingOptions) -> str:
    import chardet

    if options.encoding or (head.isascii() and b"\0" not in head):
        return options.encoding or "utf-8"
    encoding = chardet.detect(head, include_encodings=_ENCODINGS, max_bytes=len(head))["encoding"]
    if encoding is None:
        raise UserError("the input is neither text nor a format that is known here: give --format")
    return encoding.lower()


def decoded(data: bytes, encoding: str, errors: str = "strict") -> str:
    try:
        return data.decode(encoding, errors).removeprefix("\ufeff").removesuffix("\x1a")
    except UnicodeError as error:
        raise UserError(
            f"the input is not {encoding} text ({getattr(error, 'reason', error)}): "
            "name its encoding, as in --encoding cp1252"
        ) from None


def find_dialect(head: str, encoding: str, options: ReadingOptions) -> Dialect:
    """`head` is the start of the text."""
    try:
        dialect = _arff(head) if _is_arff(head, options) else _delimited(head, options)
    except csv.Error as error:
        raise UserError(f"the input cannot be read as a table: {error}") from None
    if encoding.startswith("utf") or options.encoding:
        return dialect
    note = (
        f"The text is not UTF-8 and was read as {encoding}: if letters look wrong, give --encoding."
    )
    return replace(dialect, notes=[note, *dialect.notes])


def _is_arff(head: str, options: ReadingOptions) -> bool:
    return options.format == "arff" or bool(re.match(r"(?i)(\s*%.*\n)*\s*@relation\b", head))


def _arff(head: str) -> Dialect:
    start = _ARFF_DATA.search(head)
    names = _ARFF_ATTRIBUTE.findall(head, 0, start.start()) if start else []
    if not start or not names:
        raise UserError("an ARFF file needs @attribute lines and then @data")
    check_width(len(names))
    data = head[start.end() : start.end() + _SNIFFED_CHARACTERS]
    if re.search(r"(?m)^\s*\{", data):
        raise UserError("sparse ARFF rows ({index value, ...}) are not read: save the dense form")
    headings = [re.sub(r"\\(.)", r"\1", name[1:-1]) if name[0] in "'\"" else name for name in names]
    quote = '"' if re.search(r'(?m)(^|,) *"', data) else "'"
    return Dialect("," if "," in data else " ", quote, "\\", headings, is_arff=True)


def _delimited(head: str, options: ReadingOptions) -> Dialect:
    declared = re.match(r'\s*"?sep=(.)"?\s*?[\r\n]', head)
    dialect = _sniffed(head, options.delimiter or (declared[1] if declared else None), options)
    read = dialect.reader(lines_of(head))
    hint = list(islice(filter(any, read), 1 if declared else 0))
    rows, set_apart = head_rows(read)
    found = find_header(rows, options, set_apart)
    headings, data = found.headings, rows[found.first :]
    header = None if found.row is None else trimmed(rows[found.row])
    skipped = [trimmed(row) for at, row in enumerate(rows[: found.first]) if at != found.row]
    above = rows[found.row if found.row is not None else found.first - 1] if found.first else []
    longer = [row for row in data if len(trimmed(row)) > len(above)]
    if above and 2 * len(longer) > len(data):
        if dialect.delimiter == "," and not (options.delimiter or options.header == "no"):
            _refuse_split_numbers(above, longer)
        if header is not None:
            headings = _with_row_names(header, longer)
    if dialect.delimiter == " " and headings[0] == "#" and data and len(headings) > len(data[0]):
        headings = headings[1:]  # as NumPy writes a header
    skipped += map(trimmed, hint)
    return replace(dialect, headings=headings, header=header, skipped=skipped, notes=found.notes)


def _sniffed(head: str, delimiter: str | None, options: ReadingOptions) -> Dialect:
    records = (record[0] for record in _RECORD.finditer(head) if record[0].strip())
    sample = list(islice(records, HEAD_ROWS))[-_SNIFFED_ROWS:]  # titles do not reach so far
    while len(sample) > 3 and sum(map(len, sample)) > _SNIFFED_CHARACTERS:
        sample = sample[1:]
    text = "\n".join(sample)
    bare = [re.sub(_QUOTED, "x", record) for record in sample] or [""]
    common = [d for d in _SEPARATORS if 2 * sum(d in record for record in bare) >= len(bare)]
    if options.decimal == "comma" and '"' not in text:
        common = [d for d in common if d != ","]
    words = bare[len(bare) // 2].split()
    is_aligned = len(words) > 1 and any(re.fullmatch(r"[-+.,]*\d[-+.,\deE]*", w) for w in words)
    candidates = [delimiter] if delimiter else common or [" " if is_aligned else _NO_SEPARATOR]
    if len(candidates) == 1 and '\\"' not in text and not re.search(r"(?m)(^|[,;\t|])'", text):
        return Dialect(candidates[0])
    from clevercsv import Detector

    found = Detector().detect(text, delimiters=candidates)
    if found is None or found.delimiter not in candidates:
        if len(candidates) == 1:
            return Dialect(candidates[0])
        either = " or ".join(map(repr, candidates))
        raise UserError(f"the fields could be separated by {either}: say which with --delimiter")
    escape = "\\" if found.escapechar == "\\" else None
    return Dialect(found.delimiter, "'" if found.quotechar == "'" else '"', escape)


def _refuse_split_numbers(above: list[str], longer: list[list[str]]) -> None:
    """Unquoted decimal commas in a file of commas would split every number in two."""
    rows = [",".join(row) for row in longer]
    could_be = all(re.search(r"(^|,)-?\d+,\d+(,|$)", row) for row in rows)
    if could_be and len(longer[0]) <= 2 * len(above):
        raise UserError(
            f"the row {quoted(rows[0])} has more fields than {quoted(','.join(above))} above it. "
            "If its commas are decimal marks, give --decimal comma (one column) or save the file "
            "with semicolons; if they separate fields, give --delimiter ,"
        )


def _with_row_names(header: list[str], longer: list[list[str]]) -> list[str]:
    """The headings of a file as R writes it, with no name over the column of row names."""
    firsts = [row[0] for row in longer]
    counts_rows = firsts == [str(number + 1) for number in range(len(firsts))]
    names_rows = len(set(firsts)) == len(firsts) and all(first[:1].isalpha() for first in firsts)
    if len(longer[0]) != len(header) + 1 or not (counts_rows or names_rows):
        raise UserError(
            f"the header names {len(header)} columns, but the rows have {len(longer[0])} fields: "
            "give every column a name"
        )
    return ["", *header]


def after_header(text: str, dialect: Dialect) -> str:
    """What follows the titles and the header, given the start of a file."""
    if dialect.is_arff:
        if _arff(text).headings != dialect.headings:
            raise UserError("its attributes are not those of the first file")
        return _ARFF_DATA.split(text, 1)[1]
    consumed = [0]

    def counted() -> Iterator[str]:
        for line in lines_of(text):
            consumed[0] += len(line)
            yield line

    start, header_due = 0, dialect.header is not None
    for seen, row in enumerate(filter(any, dialect.reader(counted()))):
        if header_due:
            header_due = trimmed(row) != dialect.header
            if header_due and seen >= HEAD_ROWS:
                break
        elif trimmed(row) not in dialect.skipped:
            break
        start = consumed[0]
    if header_due and start:
        raise UserError("its header is not that of the first file: give all files the same columns")
    return text[start:]
