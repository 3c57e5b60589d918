import pytest

from softclt.files import atomic_write


def test_a_failed_write_keeps_the_old_file(tmp_path):
    path = tmp_path / "file"
    path.write_text("old")
    with pytest.raises(TypeError), atomic_write(path) as file:
        file.writelines([b"new", "not bytes"])
    assert [one.read_text() for one in tmp_path.iterdir()] == ["old"]
