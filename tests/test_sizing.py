import re
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import httpx2
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.chats import assistant, small_talk, system, user
from support.llama_server import allocated_cache
from support.machines import KNOWN_MODELS, Card, install_command, known_shape, machine
from support.miniatures import FOR_LLAMA_SERVER, METADATA, miniature_metadata, write_miniature
from support.prompter import serving
from support.real_ollama import MODEL, real_ollama
from support.vocabularies import SAMPLES, metadata, trained_on, write_tiny_model
from windowseat import Windowseat
from windowseat.backends import ollama_window
from windowseat.backends.sizing import (
    GIB,
    MIB,
    Host,
    MemoryUse,
    OllamaSettings,
    choose,
    find_host,
    read_machine,
    read_shape,
)
from windowseat.backends.sizing import machine as machine_module
from windowseat.errors import UpstreamError

needs_sh = pytest.mark.skipif(sys.platform == "win32", reason="The stand-in commands are shell scripts.")
NOTHING = MemoryUse()


def chosen(name, on, own=NOTHING, others=NOTHING, engine="ollama", **tuning):
    return choose(known_shape(name), OllamaSettings(engine=engine, **tuning), on, own, others)


def test_the_published_table_is_what_the_code_computes():
    def cell(choice):
        return f"{choice.window:,}" + " *" * (choice.place != "gpu" or not choice.fits)

    def row(name):
        cells = [cell(chosen(name, machine(size), engine="llama-server")) for size in (4, 8, 16, 24)]
        cache = known_shape(name).cost(32768, OllamaSettings()).cache / GIB
        return f"| {name} | {KNOWN_MODELS[name]['gb']:.1f} GB | {cache:.1f} GiB | {' | '.join(cells)} |"

    table = "\n".join(map(row, KNOWN_MODELS))
    page = (Path(__file__).parent.parent / "docs/hardware.md").read_text("utf-8")
    assert f"---:|\n{table}\n\n" in page, f"The table should be:\n{table}"


@pytest.mark.parametrize(("engine", "spare"), [("ollama", 0.5), ("llama-server", 1)])
@given(st.sampled_from(list(KNOWN_MODELS)), st.integers(2, 96), st.integers(1, 4), st.sampled_from(["f16", "q4_0"]))
def test_a_window_on_the_gpu_fits_and_twice_as_much_does_not(engine, spare, name, gib, slots, cache_type):
    shape, tuning = known_shape(name), OllamaSettings(slots=slots, cache_type=cache_type, engine=engine)
    choice = choose(shape, tuning, machine(gib), NOTHING, NOTHING)
    assert 2048 <= choice.window <= shape.trained
    if choice.place == "gpu" and choice.fits:
        assert shape.cost(choice.window, tuning).total < gib * GIB
        assert choice.window == shape.trained or shape.cost(2 * choice.window, tuning).total > (gib - spare) * GIB


def test_a_cpu_is_capped_by_speed_or_by_its_ram():
    assert [(c.window, c.limit, c.fits) for c in (chosen("qwen3:8b", machine(ram=gib)) for gib in (64, 6.3, 4))] == [
        (8192, "speed", True),
        (4096, "memory", True),
        (2048, "memory", False),
    ]


def test_gpus_add_up_less_what_each_must_keep_free():
    assert chosen("qwen3:32b", machine(12, 12)).window == chosen("qwen3:32b", machine(23.5)).window == 16384
    assert chosen("qwen3:32b", machine(12, 12), overhead=GIB).window == 8192


def test_a_loaded_model_gets_its_own_memory_back():
    assert chosen("qwen3:8b", machine(8, taken=7), own=MemoryUse(7 * GIB)) == chosen("qwen3:8b", machine(8))


def test_other_models_stay_loaded_unless_they_cramp_this_one():
    windows = [chosen("qwen3:14b", machine(16, taken=gib), others=MemoryUse(gib * GIB)).window for gib in (0, 4, 6, 12)]
    assert windows == [40960, 16384, 40960, 40960]
    assert chosen("qwen3:14b", machine(16, taken=6)).window == 4096  # a game does not make room


def test_a_busy_mac_still_runs_a_model_on_its_gpu():
    mac = replace(machine(10.6, taken=7, ram=3.6), unified=True)
    assert (chosen("qwen3:8b", mac).place, chosen("qwen3:8b", mac).window) == ("gpu", 4096)


def test_only_flash_attention_quantises_the_cache():
    assert chosen("llama3.1:8b", machine(8), cache_type="q8_0") == chosen("llama3.1:8b", machine(8))
    assert chosen("llama3.1:8b", machine(8), cache_type="q8_0", flash=True).window == 16384


def test_llama_server_has_flash_attention_for_every_model_unless_it_is_turned_off():
    def window(**settings):
        return chosen("llama3.1:8b", machine(12), engine="llama-server", **settings).window

    assert window(flash=False) == window(flash=False, cache_type="q8_0") < window() < window(cache_type="q8_0")


@pytest.mark.parametrize("metadata", [{}, {"block_count": 2, "context_length": 4096, "embedding_length": 64}])
def test_a_model_that_does_not_describe_its_layers_has_no_shape(metadata):
    assert read_shape(metadata, GIB) is None


@pytest.fixture
def root(tmp_path, monkeypatch):
    """A Linux machine of 32 GiB with no GPU, and a way to write its system files."""
    monkeypatch.setattr(machine_module, "ROOT", tmp_path)
    monkeypatch.setattr("platform.system", lambda: "Linux")
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=32 * GIB, available=30 * GIB))
    install_command(tmp_path, monkeypatch, "nvidia-smi", "")

    def write(folder, files):
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (tmp_path / folder / name).write_text(f"{text}\n")

    return write


@needs_sh
def test_nvidia_gpus_are_read_as_ollama_sees_them(root, tmp_path, monkeypatch):
    lines = ["0, GPU-5a1f, NVIDIA RTX 4090, 24564, 23010", "1, GPU-c077, Tesla T4, 15360, 15095"]
    lines += ["2, GPU-77d0, NVIDIA GB10, [N/A], [N/A]", "WARNING: infoROM is corrupted at gpu 0000:03:00.0"]
    install_command(tmp_path, monkeypatch, "nvidia-smi", "\n".join(lines))
    assert [(gpu.total // MIB, gpu.free // MIB) for gpu in read_machine().gpus] == [(24564, 23010), (15360, 15095)]
    for visible, names in {"1": ["Tesla T4"], "GPU-5a": ["NVIDIA RTX 4090"], "-1": [], "": []}.items():
        assert [gpu.name for gpu in read_machine(None, {"CUDA_VISIBLE_DEVICES": visible}).gpus] == names


@needs_sh
def test_amd_gpus_are_read_and_an_integrated_one_is_passed_over(root):
    root("sys/class/drm/card0/device", {"mem_info_vram_total": 512 * MIB, "mem_info_vram_used": 0})
    root("sys/class/drm/card1/device", {"mem_info_vram_total": 16 * GIB, "mem_info_vram_used": GIB})
    assert [(gpu.total, gpu.free) for gpu in read_machine().gpus] == [(16 * GIB, 15 * GIB)]


@needs_sh
@pytest.mark.parametrize(
    ("environment", "sizes"),
    [
        ({}, [24, 8, 16]),
        ({"ROCR_VISIBLE_DEVICES": "3,1"}, [16, 24]),
        ({"ROCR_VISIBLE_DEVICES": "GPU-a2"}, [8]),
        ({"ROCR_VISIBLE_DEVICES": "-1"}, []),
        ({"HIP_VISIBLE_DEVICES": "2", "CUDA_VISIBLE_DEVICES": "1"}, [8]),
        ({"CUDA_VISIBLE_DEVICES": "1"}, [24]),
        ({"ROCR_VISIBLE_DEVICES": "2,3", "HIP_VISIBLE_DEVICES": "1"}, [16]),
        ({"GGML_VK_VISIBLE_DEVICES": "1"}, [8]),
        ({"GGML_VK_VISIBLE_DEVICES": "-1"}, [24, 8, 16]),
    ],
    ids=str,
)
def test_amd_gpus_that_are_hidden_from_ollama_do_not_count(root, environment, sizes):
    for number, gib in {0: 1, 1: 24, 2: 8, 10: 16}.items():
        files = {"mem_info_vram_total": gib * GIB, "mem_info_vram_used": 0, "unique_id": f"a{number}"}
        root(f"sys/class/drm/card{number}/device", files)
    assert [gpu.total // GIB for gpu in read_machine(None, environment).gpus] == sizes


@needs_sh
@pytest.mark.parametrize(("wired_limit", "mib"), [(0, 21845), (28000, 28000)])
def test_apple_lends_the_gpu_a_share_of_the_ram(root, tmp_path, monkeypatch, wired_limit, mib):
    monkeypatch.setattr("platform.system", lambda: "Darwin")
    monkeypatch.setattr("platform.machine", lambda: "arm64")
    install_command(tmp_path, monkeypatch, "sysctl", wired_limit)
    assert read_machine().unified and read_machine().gpus[0].free // MIB == mib


@needs_sh
def test_a_containers_limit_bounds_the_ram_and_cached_files_count_as_free(root):
    root("proc/7", {"cgroup": "0::/pods/ollama"})
    stat = f"anon {GIB}\nactive_file {GIB}\ninactive_file {GIB}"
    root("sys/fs/cgroup/pods/ollama", {"memory.max": "max", "memory.current": 3 * GIB, "memory.stat": stat})
    root("sys/fs/cgroup/pods", {"memory.max": 4 * GIB, "memory.current": 3 * GIB, "memory.stat": stat})
    root("proc/8", {"cgroup": "5:cpu,cpuacct:/docker/ab12\n4:memory:/docker/ab12"})
    old = {"memory.limit_in_bytes": 8 * GIB, "memory.usage_in_bytes": 2 * GIB}
    root("sys/fs/cgroup/memory", old | {"memory.stat": f"total_active_file 0\ntotal_inactive_file {GIB}"})
    rams = [read_machine(pid).ram for pid in (7, 8, 9)]
    assert [(ram.total // GIB, ram.free // GIB) for ram in rams] == [(4, 3), (8, 7), (32, 30)]


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    """An Ollama with no window of its own, two slots and a quantised cache."""
    settings = {"context_length": "", "num_parallel": 2, "flash_attention": "true", "kv_cache_type": "q8_0"}
    folder = tmp_path_factory.mktemp("tuned")
    with real_ollama(folder, **settings) as server:
        yield server


def test_only_an_ollama_on_this_machine_is_found(tuned, prompter):
    assert find_host(tuned.url, "ollama").tuning == OllamaSettings(
        slots=2, cache_type="q8_0", flash=True, engine="ollama"
    )
    assert find_host(tuned.url.replace("127.0.0.1", "localhost"), "ollama").tuning.slots == 2
    assert find_host(tuned.url.replace("127.0.0.1", "gpu-box.invalid"), "ollama") is None
    assert find_host(prompter.url, "ollama") is None  # on loopback, but a tunnel


@needs_sh
def test_another_users_ollama_is_known_by_its_service(tuned, prompter, tmp_path, monkeypatch):
    def hidden(method):
        def unless_ollama(process, *args):
            if process.pid != psutil.Process().pid:
                raise psutil.AccessDenied(process.pid)
            return method(process, *args)

        return unless_ollama

    for name in ("environ", "net_connections"):
        monkeypatch.setattr(psutil.Process, name, hidden(getattr(psutil.Process, name)))
    monkeypatch.setenv("OLLAMA_NUM_PARALLEL", "5")
    install_command(tmp_path, monkeypatch, "systemctl", '"PATH=/my programs" OLLAMA_NUM_PARALLEL=3')
    assert find_host(tuned.url, "ollama").tuning.slots == 3
    install_command(tmp_path, monkeypatch, "systemctl", "")
    assert find_host(tuned.url, "ollama").tuning.slots == 5
    assert find_host(prompter.url, "ollama") is None


@pytest.mark.parametrize("architecture", [None, *(pytest.param(name, marks=pytest.mark.slow) for name in METADATA)])
def test_the_predicted_cache_is_what_ollama_allocates(tuned, architecture):
    name = tuned.create("miniature", write_miniature(tuned.folder, architecture)) if architecture else MODEL
    shown = httpx2.post(f"{tuned.url}/api/show", json={"model": name, "verbose": True}).json()
    predicted = read_shape(shown["model_info"], 0).cost(6144, find_host(tuned.url, "ollama").tuning).cache
    assert predicted == pytest.approx(tuned.allocated_cache(name, 6144), rel=0.1)


@pytest.mark.parametrize("architecture", FOR_LLAMA_SERVER)
def test_the_predicted_cache_is_what_llama_server_allocates(architecture, tmp_path):
    fields = miniature_metadata(architecture, "llama-server") | {"general.architecture": architecture}
    slots = 1 if architecture in ("qwen35", "lfm2") else 2  # Ollama gives these no more
    predicted = read_shape(fields, 0).cost(6144, OllamaSettings(slots=2, cache_type="q8_0")).cache
    weights = write_miniature(tmp_path, architecture, "llama-server")
    assert predicted == pytest.approx(allocated_cache(weights, 6144, slots, "q8_0"), rel=0.01)


@pytest.mark.slow
def test_a_long_chat_loads_the_model_once(tuned, start_proxy):
    proxy, loads = start_proxy(tuned.url), tuned.loads
    model = tuned.create("quick-reader", write_tiny_model(tuned.folder / "tiny.gguf", "llama", metadata("llama-spm")))
    chat, reports = [system("You are a harbour robot.")], []
    for turn in range(12):
        chat += [*small_talk(20, start=20 * turn), user(f"Say {turn}.")]
        reports.append(proxy.report(proxy.chat(chat, model=model, options={"num_predict": 2})))
        chat.append(assistant("Aye."))
    proxy.openai.chat.completions.create(model=model, messages=[user("Hi")], max_tokens=1)
    proxy.ollama.chat(model, [user("Hi")], options={"num_ctx": 2048, "num_predict": 1})
    assert {(report["window"], report["window_source"]) for report in reports} == {(8192, "hardware")}
    assert reports[-1]["tokens"]["original"] > 8192 and reports[-1]["epoch"]["number"] > 1
    assert tuned.loads == loads + 1
    assert start_proxy(tuned.url).chat([user("Hi")], model=model, options={"num_predict": 1}).is_success
    assert tuned.loads == loads + 1  # nor does a restart load it again


@pytest.fixture(scope="module")
def tiny(server):
    """Trained to 8,192 tokens, and quick to load."""
    fields = trained_on(SAMPLES["English"]) | {"tokenizer.ggml.pre": "gpt-2"}
    return server.create("quick-loader", write_tiny_model(server.folder / "tiny.gguf", "llama", fields))


def test_where_the_window_comes_from(server, prompter, open_seat, tiny):
    seat = open_seat(window=None)

    def window(model, **options):
        report = seat.chat(model, [user("Hi")], options=options).report
        assert prompter.chats[-1]["options"]["num_ctx"] == report["window"]
        return report["window"], report["window_source"]

    narrow = server.create("narrow", tiny, more="PARAMETER num_ctx 2304\nPARAMETER num_predict 60")
    assert window(narrow) == (2304, "model")
    assert prompter.chats[-1]["options"]["num_predict"] == 60
    assert [window(narrow, num_ctx=4096), window(narrow)] == [(4096, "request"), (2304, "model")]
    assert window(tiny) == (3072, "server")
    assert window(tiny, num_ctx=4096) == (4096, "request")
    assert window(f"{tiny}:latest", num_ctx=2048) == (4096, "held")
    assert window(tiny, num_ctx=99_999) == (8192, "trained")


def test_a_window_that_was_set_on_the_server_beats_the_hardware(server, tiny):
    with Windowseat(server.url) as seat:
        report = seat.fit(tiny, [user("Hi")]).report
    assert (report["window"], report["window_source"]) == (3072, "server")


@pytest.fixture(scope="module")
def _card(server):
    with serving(Card(server.url)) as card:
        card.name = server.create("roomy", write_miniature(server.folder, "qwen3"))
        yield card


@pytest.fixture
def card(_card, monkeypatch):
    """A model trained to 32,768 tokens, on what looks like a GPU of 24 GiB."""
    _card.reset()
    _card.machine = machine(24)
    monkeypatch.setattr(
        ollama_window, "find_host", lambda url, engine: Host(_card.machine, OllamaSettings(engine=engine))
    )
    with Windowseat(_card.url) as seat:
        _card.say = lambda **options: seat.chat(_card.name, [user("Hi")], options=options).report["window"]
        yield _card


@pytest.mark.parametrize(
    ("version", "window"), [("0.24.0", 32768), ("0.30.0", 4096), ("0.33.0-rc2", 4096), ("0.0.0", 4096)]
)
def test_the_servers_version_tells_which_engine_to_size_for(card, version, window):
    card.version, card.machine = version, machine(1.04)  # llama-server leaves a whole GiB free
    assert card.say() == window


def test_requests_that_arrive_together_share_one_load(card):
    with ThreadPoolExecutor() as pool:
        assert set(pool.map(lambda _: card.say(), range(4))) == {32768}
    assert card.loads == [32768]


@pytest.mark.parametrize(
    ("vram", "loads"),
    [(GIB * 0.55, [32768, 12288]), (GIB // 8, [32768, 4096]), (0, [32768, 8192])],
    ids=["some spills", "it always spills", "the GPU goes unused"],
)
def test_a_model_that_spills_steps_down_and_stays_there(card, vram, loads):
    card.vram = int(vram)
    assert card.say() == card.say() == loads[-1]
    card.window = None
    assert card.say() == loads[-1] and card.loads == [*loads, loads[-1]]


@pytest.mark.parametrize(
    "failure",
    [
        "model requires more system memory (9.1 GiB) than is available (7.2 GiB)",
        "llama runner process has terminated: cudaMalloc failed: out of memory",
        "llama runner process has terminated: signal: killed",
    ],
)
def test_a_load_that_runs_out_of_memory_is_halved(card, failure):
    card.fails_above, card.failure = 10_000, failure
    assert card.say() == 8192 and card.loads == [32768, 16384, 8192]
    card.fails_above, card.window = 0, None
    with pytest.raises(UpstreamError, match=rf"even with a window of 2048: {re.escape(failure)}.*smaller model"):
        card.say()


def test_any_other_failure_to_load_is_passed_on(card):
    card.fails_above, card.failure = 0, "unknown model architecture: 'qwen9'"
    with pytest.raises(UpstreamError, match="qwen9"):
        card.say()
    assert card.loads == [32768]


def test_the_window_grows_when_there_is_room_but_never_while_the_model_is_loaded(card):
    card.machine = machine(24, taken=23.55)
    assert card.say(num_ctx=2048) == 2048
    assert 2048 < (cramped := card.say()) == card.say(num_ctx=2048) < 32768
    card.machine = machine(24)
    assert card.say() == cramped
    card.window = None
    assert card.say() == 32768 and card.loads == [2048, cramped, 32768]


def test_a_model_that_is_already_on_the_gpu_keeps_its_larger_window(card):
    card.machine, card.model, card.window = machine(24, taken=23.99), f"{card.name}:latest", 20_000
    card.per_token, card.machine = 1, replace(card.machine, gpus=(replace(card.machine.gpus[0], free=450 * MIB),))
    assert card.say() == 20_000 and card.loads == []


def test_a_gpu_that_cannot_be_measured_is_left_to_ollama(card):
    card.machine = machine()
    assert card.say() == card.say() == 5000 and card.loads == [8192, 5000]
