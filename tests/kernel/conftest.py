import pytest

pytest.register_assert_rewrite("support", "guest", "exerciser")


@pytest.fixture(autouse=True)
def own_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FLYREC_DIR", str(tmp_path / "arenas"))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    # This machine's own kernel is never looked at.
    monkeypatch.setenv("FLYREC_KERNEL_DIR", str(tmp_path / "debugfs"))
