import pytest

from runtime.outbound.models.conversation import load
from tests.support.clients import ERAS
from tests.support.engine import Engine
from tests.support.mcp_servers import mcp_server
from tests.support.models import PROVIDERS, model_api
from tests.support.services import AUTHORITY
from tests.support.upstream import web_server


@pytest.fixture
def upstream():
    with web_server() as server:
        yield server


@pytest.fixture(params=PROVIDERS)
def model(request):
    load(request.param)
    with model_api(request.param) as model:
        yield model


@pytest.fixture(params=ERAS)
def remote(request):
    with mcp_server(request.param) as server:
        yield server


@pytest.fixture(scope="session")
def one_root(tmp_path_factory):
    """Each test's engine would read all of the system's root certificates, which takes longer than most tests."""
    file = tmp_path_factory.mktemp("roots") / "root.pem"
    AUTHORITY.cert_pem.write_to_path(file)
    return str(file)


@pytest.fixture
def engine(upstream, one_root, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", one_root)
    with Engine({"api": upstream.url}, {"KEY": "sk-live-0123456789"}) as engine:
        yield engine
