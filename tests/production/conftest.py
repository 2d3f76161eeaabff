import pytest

from tests.support.topology import running_topology


@pytest.fixture(scope="module")
def topology(tmp_path_factory):
    with running_topology(tmp_path_factory.mktemp("topology")) as running:
        yield running


def pytest_configure(config):
    config.addinivalue_line("markers", "soak_only: a fault that has no short version, so only scripts/soak runs it")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("soak"):
        items[:] = [item for item in items if not item.get_closest_marker("soak_only")]
