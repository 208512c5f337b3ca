import pytest


@pytest.fixture(autouse=True)
def records(tmp_path, monkeypatch):
    """Each test has tuning records of its own, and never meets the user's."""
    path = tmp_path / "records.sqlite"
    monkeypatch.setenv("KGEN_RECORDS", str(path))
    return path
