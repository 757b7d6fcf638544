import pytest

from tests.sources.table.made_up import Importer


@pytest.fixture
def importer(tmp_path):
    return Importer(tmp_path)
