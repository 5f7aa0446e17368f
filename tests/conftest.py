import gc
import logging
import os
import sys
from contextlib import ExitStack
from datetime import datetime, timedelta

import pytest
from hypothesis import HealthCheck, settings

from support import command
from support.person import ENCODER, Person
from support.processes import eventually, free_port
from support.prompter import Prompter, serving
from support.proxy import running_proxy
from support.real_ollama import MODEL, real_ollama
from support.real_postgres import real_postgres
from support.stand_ins import StandIn
from support.stores import Backing
from windowseat import Windowseat

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--rounds", type=int, default=50, help="How long to fuzz.")


def pytest_configure():
    gc.set_threshold(50_000)  # the clients and frameworks are a million objects, which each full collection walks
    if sys.platform == "linux":
        from support.forks import Fork

        command.Process = Fork


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(params=[1, pytest.param(5, marks=pytest.mark.slow)], ids=["brief", "long"])
def rounds(request):
    return request.param * request.config.getoption("rounds")


@pytest.fixture(scope="session", autouse=True)
def clean_settings(tmp_path_factory):
    """Tests never read the developer's settings, nor reach the developer's Ollama."""
    empty = tmp_path_factory.mktemp("settings") / "windowseat.toml"
    empty.touch()
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("WINDOWSEAT_")]:
            patch.delenv(name)
        patch.setenv("WINDOWSEAT_CONFIG", str(empty))
        patch.setenv("WINDOWSEAT_UPSTREAM", f"127.0.0.1:{free_port()}")
        patch.setenv("WINDOWSEAT_DATA_DIR", str(empty.with_name("data")))
        patch.setenv("WINDOWSEAT_EMBEDDER", "none")
        for name in ("OMP_NUM_THREADS", "LLAMA_ARG_THREADS"):  # the other core is the other worker's
            patch.setenv(name, "1")
        yield


@pytest.fixture(autouse=True)
def bugs():
    """A chat survives a bug, but a test must not. In another process, the "Traceback" in its log does the same."""
    logged = []
    handler = logging.Handler(logging.ERROR)
    handler.emit = lambda record: logged.append(record.getMessage())
    logging.getLogger("windowseat").addHandler(handler)
    yield logged
    logging.getLogger("windowseat").removeHandler(handler)
    assert not logged, logged[0]


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with real_ollama(tmp_path_factory.mktemp("ollama"), flash_attention=0) as server:  # on a CPU it is slower
        yield server


@pytest.fixture(scope="session")
def _prompter():
    with serving(Prompter()) as prompter:
        yield prompter


@pytest.fixture
def prompter(_prompter, request):
    """Before the real Ollama if the test also asks for `server`, and otherwise before the scripted one."""
    _prompter.ollama_url = request.getfixturevalue("server").url if "server" in request.fixturenames else None
    _prompter.reset()
    return _prompter


@pytest.fixture(scope="session")
def _proxy(_prompter, tmp_path_factory):
    with running_proxy(tmp_path_factory.mktemp("proxy"), _prompter.url, window=2048) as proxy:
        yield proxy


@pytest.fixture
def proxy(_proxy, prompter):
    """A shared proxy with a window of 2,048, before the prompter."""
    return _proxy


@pytest.fixture(scope="session")
def live(server, tmp_path_factory):
    """A shared proxy with a window of 2,048, straight before the real model."""
    with running_proxy(tmp_path_factory.mktemp("live"), server.url, window=2048) as proxy:
        yield proxy


@pytest.fixture
def start_proxy(tmp_path_factory):
    with ExitStack() as stack:
        yield lambda upstream, **given: stack.enter_context(
            running_proxy(tmp_path_factory.mktemp("proxy"), upstream, **given)
        )


@pytest.fixture
def stand_in():
    with ExitStack() as stack:
        yield lambda *given: stack.enter_context(serving(StandIn(*given)))


@pytest.fixture(scope="session")
def postgres():
    with real_postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def store(request, data):
    return Backing(data, request.getfixturevalue("postgres").new_database() if request.param != "sqlite" else None)


class Clock:
    now = datetime(2030, 3, 14, 12).timestamp()

    def __call__(self):
        return self.now

    def advance(self, **span):
        self.now += timedelta(**span).total_seconds()


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data"


@pytest.fixture
def open_seat(prompter, data, clock):
    with ExitStack() as stack:
        yield lambda **given: stack.enter_context(
            Windowseat(prompter.url, _clock=clock, **{"data_dir": data, "window": 2048} | given)
        )


@pytest.fixture
def seat(open_seat):
    return open_seat()


@pytest.fixture(scope="session")
def embedding_model(server):
    return server.create_embedder()


@pytest.fixture(scope="session")
def terse(server):
    """The real model, which now stops after a sentence."""
    return server.create("terse", more='PARAMETER temperature 0\nPARAMETER stop "."\nPARAMETER stop "!"')


@pytest.fixture(scope="module")
def shared(_prompter, tmp_path_factory):
    """A library with the default encoder, and its data folder."""
    folder = tmp_path_factory.mktemp("data")
    with Windowseat(_prompter.url, data_dir=folder, window=2048, embedder=ENCODER, warm_up=False) as seat:
        _prompter.ollama_url = None
        _prompter.reset()
        ask = [{"role": "user", "content": "Where is the key?"}]
        eventually(lambda: "embedding" not in str(seat.fit(MODEL, ask, user="nobody").report["warnings"]), 300)
        yield seat, folder


@pytest.fixture
def person(shared, prompter, request):
    return Person(*shared, prompter, f"p{abs(hash(request.node.nodeid))}")
