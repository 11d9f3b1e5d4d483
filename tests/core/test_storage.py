import pytest

from jaxdrive import InputError
from jaxdrive.core.storage import claim, digest, read_manifest


def test_a_folder_has_one_writer_at_a_time(tmp_path):
    first, second, later = (claim(tmp_path, "ours.json") for _ in range(3))
    with first, pytest.raises(InputError, match="Another process"), second:
        pass
    with later:
        pass


@pytest.mark.parametrize("target", ["", "thesis.tex"])
def test_what_is_not_ours_is_refused_and_untouched(tmp_path, target):
    (tmp_path / "thesis.tex").write_text("years of work")
    with pytest.raises(InputError, match="new or empty"), claim(tmp_path / target, "ours.json"):
        pass
    assert {it.name: it.read_text() for it in tmp_path.iterdir()} == {"thesis.tex": "years of work"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [('{"format": 2}', "Upgrade"), ('{"format', "damaged"), ("[]", "damaged"), ("{}", "damaged")],
)
def test_an_unknown_manifest_is_refused(tmp_path, content, cause):
    (tmp_path / "it.json").write_text(content)
    with pytest.raises(InputError, match=cause):
        read_manifest(tmp_path / "it.json", 1)


def test_a_digest_tells_where_its_parts_end():
    assert digest("ab", "c") != digest("a", "bc")
