"""Rules as SQL. They are written and stored in Spark's dialect, and sqlglot gives the others."""

import re
from collections.abc import Mapping, Sequence

from sspc_spark.errors import UserError
from sspc_spark.model.description.rules import Condition, DecisionList, OneOf, Rule
from sspc_spark.model.schema import Column, Schema
from sspc_spark.options.sql import DIALECTS

StandIns = Mapping[str, Sequence[float]]  # by column: the numbers that mean "no value"

_NAME_OR_TEXT = re.compile(r"`[^`]*`|'(?:\\.|[^'\\])*'", re.S)


def rule_sql(rule: Rule, schema: Schema, stand_ins: StandIns) -> str:
    """A test for a WHERE clause. Pass it through `in_dialect` before it is run."""
    alternatives = []
    for conditions in rule:
        columns = [condition.column for condition in conditions]
        paired = sorted(conditions, key=lambda condition: columns.index(condition.column))
        tests = " AND ".join(_test(one, schema.columns[one.column], stand_ins) for one in paired)
        alternatives.append(f"({tests})" if len(rule) > 1 and len(conditions) > 1 else tests)
    return " OR ".join(alternatives)


def case_sql(
    rules: DecisionList, clusters: Sequence[int], schema: Schema, stand_ins: StandIns
) -> str:
    """One expression for a row's cluster. `clusters` has the number of each described group."""
    order = rules.order[:-1] if rules.order[-1:] == [rules.default] else rules.order  # ELSE has it
    branches = [
        (rule_sql(rules.rules[group], schema, stand_ins), clusters[group])
        for group in order
        if rules.rules[group]
    ]
    return _case(branches, [*clusters, -1][rules.default])


def in_dialect(sql: str, dialect: str) -> str:
    if dialect not in DIALECTS:
        raise UserError(f"the dialect cannot be {dialect!r}: choose from {', '.join(DIALECTS)}")
    if dialect == "spark":  # which would put a variable's value in place of ${...}, even in text
        return _NAME_OR_TEXT.sub(_without_variables, sql)
    import sqlglot  # slow to import, and a run needs only Spark's dialect
    from sqlglot import exp

    tree = sqlglot.parse_one(sql, read="spark")
    if dialect == "bigquery":  # the others read '7' as 7 where a column of codes holds numbers
        for test in tree.find_all(exp.In, exp.EQ, exp.NEQ):
            if isinstance(test.this, exp.Column):
                test.set("this", exp.cast(test.this, "text"))
    if not isinstance(tree, exp.Case):
        return tree.sql(dialect)
    branches = [(one.this.sql(dialect), one.args["true"].sql()) for one in tree.args["ifs"]]
    return _case(branches, tree.args["default"].sql())


def _case(branches: Sequence[tuple[str, object]], default: object) -> str:
    lines = [f"  WHEN {test} THEN {cluster}" for test, cluster in branches]
    return "\n".join(["CASE", *lines, f"  ELSE {default}", "END"]) if lines else str(default)


def _without_variables(match: re.Match[str]) -> str:
    return match[0].replace("${", r"\u0024{") if match[0].startswith("'") else match[0]


def _test(condition: Condition, column: Column, stand_ins: StandIns) -> str:
    name = "`" + column.name.replace("`", "``") + "`"
    if isinstance(condition, OneOf):
        test = _category_test(condition, name, column.categories)
    else:
        for value in stand_ins.get(column.name, ()):
            name = f"NULLIF({name}, {_number(value)})"
        test = f"{name} {'>' if condition.above else '<='} {_number(condition.value)}"
    return f"({test} OR {name} IS NULL)" if condition.or_blank else test


def _number(value: float) -> str:
    return repr(value + 0.0).removesuffix(".0")


def _category_test(condition: OneOf, name: str, categories: Sequence[str]) -> str:
    is_negated = len(categories) in condition.codes  # rare values have no names to list
    named = [
        text for code, text in enumerate(categories) if (code in condition.codes) != is_negated
    ]
    if not named:
        return f"{name} IS NOT NULL" if is_negated else "FALSE"
    if sorted(text.lower() for text in categories) == ["false", "true"]:  # as text or as booleans
        name, named = f"LOWER(CAST({name} AS STRING))", [text.lower() for text in named]
    texts = ["'" + re.sub(r"(['\\])", r"\\\1", text) + "'" for text in named]
    if len(texts) == 1:
        return f"{name} {'<>' if is_negated else '='} {texts[0]}"
    return f"{name} {'NOT IN' if is_negated else 'IN'} ({', '.join(texts)})"
