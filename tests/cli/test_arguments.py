import pytest

from sspc_spark.cli.arguments import parse_command
from sspc_spark.cli.main import COMMANDS
from sspc_spark.options.common import CommonOptions
from sspc_spark.options.density import DensityOptions
from sspc_spark.options.values import amount


def values_of(*words):
    return parse_command(COMMANDS, ["cluster", *map(str, words)])[1]


def test_flags_win_over_a_commands_table_which_wins_over_the_top_level(tmp_path):
    config = tmp_path / "c.toml"
    config.write_text(
        'input = "t.csv"\neps = 1\ntau = 1\nmin-size = "2%"\nsubspace = [["a", "b"], "c,d"]\n'
        '[cluster]\neps = 2\ntau = 2\n[conf]\nspark.ui.enabled = true\n"spark.task.cpus" = 2\n'
    )
    values = values_of("--config", config, "--eps", 3)
    assert DensityOptions.taken_from(values) == DensityOptions(
        eps=3, tau=2, min_size="2%", subspaces=["a,b", "c,d"]
    )
    assert CommonOptions.taken_from(values).conf == ("spark.ui.enabled=true", "spark.task.cpus=2")


def test_options_survive_the_command_line_and_json():
    options = DensityOptions(
        eps=0.1, tau="0.07%", subspaces=[["a,b", 'c"'], ["d"]], redundancy="off", time_budget="2h"
    )
    assert DensityOptions.taken_from(values_of("t.csv", *options.as_flags())) == options
    assert DensityOptions(**options.as_json()) == options
    assert DensityOptions().as_flags() == []


def test_a_value_may_begin_with_a_minus():
    assert values_of("t.csv", "--missing", "-9999,NA")["missing"] == "-9999,NA"


@pytest.mark.parametrize(
    ("text", "rows", "count"), [("7%", 100, 7), ("0.07%", 10_000, 7), ("1%", 101, 2), ("20", 5, 20)]
)
def test_a_share_is_exact_and_rounded_up(text, rows, count):
    assert amount(text).of(rows) == count


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help(command, capsys):
    with pytest.raises(SystemExit):
        parse_command(COMMANDS, [command, "--help"])
    assert "--config FILE" in capsys.readouterr().out
