import pytest

from sspc_spark.engine.storage import LocalFolder, folder_at
from sspc_spark.errors import UserError
from sspc_spark.runs.publishing import publishing


@pytest.fixture
def target(tmp_path):
    return folder_at(str(tmp_path / "run"), None)


def publish(target, text, overwrite=True):
    with publishing(target, overwrite) as folder:
        folder.write_text("run.json", text)


def test_a_folder_appears_whole_and_is_replaced_only_when_asked(target):
    with publishing(target, False) as folder:
        folder.write_text("run.json", "first")
        assert not target.exists()
    with pytest.raises(UserError, match="--overwrite"):
        publish(target, "second", overwrite=False)
    publish(target, "third")
    assert target.read_text("run.json") == "third"
    assert target.parent.names() == ["run"]


@pytest.mark.parametrize("failure", [KeyboardInterrupt, OSError])
def test_a_failed_run_leaves_the_earlier_one(target, failure):
    publish(target, "first")
    with pytest.raises(failure), publishing(target, True) as folder:
        folder.write_text("run.json", "second")
        raise failure
    assert target.read_text("run.json") == "first"
    assert target.parent.names() == ["run"]


def test_an_interrupt_between_the_two_renames_leaves_the_earlier_one(target, monkeypatch):
    publish(target, "first")
    move = LocalFolder.move_to

    def interrupted(self, place):
        if "new" in self.name:
            raise KeyboardInterrupt
        move(self, place)

    monkeypatch.setattr(LocalFolder, "move_to", interrupted)
    with pytest.raises(KeyboardInterrupt):
        publish(target, "second")
    assert target.read_text("run.json") == "first"


def test_the_next_run_undoes_what_a_killed_one_left(target):
    publish(target, "first")
    target.move_to(target.parent.child(".run.sspc-old"))
    target.parent.child(".run.sspc-new-0").write_text("part", "")
    with pytest.raises(UserError, match="already exists"):
        publish(target, "second", overwrite=False)
    assert target.read_text("run.json") == "first"
    assert target.parent.names() == ["run"]


def test_only_what_sspc_wrote_is_overwritten(target):
    target.write_text("run.json", "somebody else's")
    with pytest.raises(UserError, match="did not write"):
        publish(target, "ours")
    target.delete()
    publish(target, "first")
    target.write_text("notes.txt", "the user's")
    with pytest.raises(UserError, match=r"notes\.txt"):
        publish(target, "second")
    assert target.read_text("notes.txt") == "the user's"


def test_of_two_runs_to_one_folder_the_later_wins_whole(target):
    with pytest.raises(UserError, match="another run"), publishing(target, True) as slow:
        publish(target, "quick")
        slow.write_text("run.json", "slow")
    assert target.read_text("run.json") == "quick"
