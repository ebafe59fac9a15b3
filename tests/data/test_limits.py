from pathlib import Path

from melonwood import limits


def test_the_manual_states_every_limit():
    page = (Path(__file__).parents[2] / "docs" / "limits.md").read_text(encoding="utf-8")
    assert [name for name in vars(limits) if name.isupper() and f"`{name}`" not in page] == []
