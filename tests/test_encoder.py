import asyncio
import hashlib
import io
import json
import math
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import ml_dtypes
import numpy as np
import pytest
from onnx import numpy_helper, parser
from safetensors.numpy import load_file, save_file
from sentencepiece import SentencePieceProcessor, SentencePieceTrainer
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from support.chats import say, user
from support.processes import WINDOWSEAT, eventually, free_port, listening
from support.proxy import Proxy
from support.real_ollama import MODEL
from support.stores import Backing
from windowseat import AsyncWindowseat
from windowseat.encoder import load
from windowseat.encoder.pinned import PINNED, Pin
from windowseat.errors import WindowseatError
from windowseat.store.records import STORED_FLOAT

TEXTS = ["the key hangs behind the barometer", "Где ключ?", "열쇠 어디 있어?", "tea", "unseen ☃ letters"]
WIDTH, HEADS, LAYERS, POSITIONS = 32, 2, 2, 66
NAME, COMMIT = "tests/tiny", "c" * 40


def write_tokenizers(folder, shifted):
    proto = io.BytesIO()
    SentencePieceTrainer.train(
        vocab_size=100,
        sentence_iterator=iter(TEXTS[:-1]),
        model_writer=proto,
        hard_vocab_limit=False,
        normalization_rule_name="identity",
        num_threads=1,
        minloglevel=2,
    )
    (folder / "sentencepiece.bpe.model").write_bytes(proto.getvalue())
    pieces = SentencePieceProcessor(model_proto=proto.getvalue())
    words = [(pieces.id_to_piece(n), pieces.get_score(n)) for n in range(3, len(pieces))]
    special = [(token, 0) for token in ("<s>", "<pad>", "</s>", "<unk>")]
    tokenizer = Tokenizer(models.Unigram(special + (words if shifted else words[::-1]), unk_id=3))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A </s>", special_tokens=[("<s>", 0), ("</s>", 2)])
    tokenizer.save(str(folder / "tokenizer.json"))


def write_model(folder, kind="bert", pooling="mean_tokens", dtype=np.float32, shifted=True):
    (folder / "1_Pooling").mkdir(parents=True)
    (folder / "1_Pooling/config.json").write_text(json.dumps({f"pooling_mode_{pooling}": True}))
    config = {"model_type": kind, "hidden_size": WIDTH, "num_attention_heads": HEADS, "num_hidden_layers": LAYERS}
    (folder / "config.json").write_text(json.dumps(config))
    write_tokenizers(folder, shifted)
    normal = np.random.default_rng(0).normal
    tables = {"word": 16_000, "position": POSITIONS, "token_type": 2}  # 2 MB, for a download with progress
    weights = {f"embeddings.{name}_embeddings.weight": normal(size=(rows, WIDTH)) for name, rows in tables.items()}
    norms = ["embeddings"]
    for layer in (f"encoder.layer.{n}" for n in range(LAYERS)):
        shapes = {f"attention.{name}": (1, 1) for name in ("self.query", "self.key", "self.value", "output.dense")}
        for name, (rows, columns) in (shapes | {"intermediate.dense": (2, 1), "output.dense": (1, 2)}).items():
            weights[f"{layer}.{name}.weight"] = normal(0, 0.2, (rows * WIDTH, columns * WIDTH))
            weights[f"{layer}.{name}.bias"] = normal(0, 0.2, rows * WIDTH)
        norms += [f"{layer}.attention.output", f"{layer}.output"]
    for name in norms:
        weights[f"{name}.LayerNorm.weight"], weights[f"{name}.LayerNorm.bias"] = normal([[1], [0]], 0.2, (2, WIDTH))
    save_file({name: value.astype(dtype) for name, value in weights.items()}, folder / "model.safetensors")
    return folder


def in_floats(folder, text, first_position=0, first_token=False):
    """The model as its paper defines it."""
    weights = {name: value.astype(float) for name, value in load_file(folder / "model.safetensors").items()}

    def linear(name, x):
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def norm(name, x):
        x = (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True)
        return x * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]

    ids = Tokenizer.from_file(str(folder / "tokenizer.json")).encode(text).ids
    words, places, types = (weights[f"embeddings.{n}_embeddings.weight"] for n in ("word", "position", "token_type"))
    x = norm("embeddings", words[ids] + places[first_position:][: len(ids)] + types[0])
    for layer in (f"encoder.layer.{n}" for n in range(LAYERS)):
        q, k, v = (
            np.array(np.hsplit(linear(f"{layer}.attention.self.{n}", x), HEADS)) for n in ("query", "key", "value")
        )
        scores = np.exp(q @ k.swapaxes(1, 2) / math.sqrt(WIDTH / HEADS))
        attended = np.hstack(scores / scores.sum(2, keepdims=True) @ v)
        x = norm(f"{layer}.attention.output", x + linear(f"{layer}.attention.output.dense", attended))
        wide = linear(f"{layer}.intermediate.dense", x)
        gelu = wide * (1 + np.vectorize(math.erf)(wide / math.sqrt(2))) / 2
        x = norm(f"{layer}.output", x + linear(f"{layer}.output.dense", gelu))
    vector = x[0] if first_token else x.mean(0)
    return vector / np.linalg.norm(vector)


def is_faithful(encoder, folder, **how):
    return (encoder(TEXTS) * [in_floats(folder, text, **how) for text in TEXTS]).sum(1).min() > 0.998


class Hub(BaseHTTPRequestHandler):
    """Serves `server.files`. Each answer with weights is cut off after the next of `server.cuts` bytes."""

    def do_GET(self):
        hub, name = self.server, self.path.partition(f"/resolve/{COMMIT}/")[2]
        hub.asked.append((self.path, self.headers))
        listing = {"id": NAME, "sha": COMMIT, "siblings": [{"rfilename": file} for file in hub.files]}
        if not (name or self.path == f"/api/models/{NAME}"):
            return self.send_error(404)
        body = hub.files[name] if name else json.dumps(listing).encode()
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if hub.ranges else 0
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", len(body) - start)
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("X-Repo-Commit", COMMIT)
        self.end_headers()
        if self.command == "GET" and name.endswith((".safetensors", ".onnx")):
            hub.starts.append(start)
            return self.wfile.write(hub.damage(body)[start:][: hub.cuts.pop(0) if hub.cuts else None])
        return self.command == "GET" and self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def model(tmp_path):
    return write_model(tmp_path / "model")


@pytest.fixture(autouse=True)
def hub(model, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.files = {path.relative_to(model).as_posix(): path.read_bytes() for path in model.rglob("*.*")}
        server.starts, server.cuts, server.ranges, server.damage, server.asked = [], [], True, bytes, []
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def looking_up(table):
    lookup = parser.parse_model(
        '<ir_version: 8, opset_import: ["": 17]>'
        "lookup (int64[1, n] input_ids) => (float[1, n, w] states) {states = Gather(table, input_ids)}"
    )
    lookup.graph.initializer.append(numpy_helper.from_array(table, "table"))
    return lookup.SerializeToString()


@pytest.fixture
def onnx_vectors(hub, model):
    """The hub now has only ONNX weights, which look each token up. These are the vectors that they should give."""
    table = np.random.default_rng(0).normal(size=(100, WIDTH)).astype(np.float32)
    hub.files = {"tokenizer.json": hub.files["tokenizer.json"], "onnx/model.onnx": looking_up(table)}
    tokenizer = Tokenizer.from_file(str(model / "tokenizer.json"))
    means = [table[tokenizer.encode(text).ids].mean(0) for text in TEXTS]
    return pytest.approx(means / np.linalg.norm(means, axis=1, keepdims=True), abs=1e-6)


def test_xlm_roberta_in_bfloat16_gives_its_first_token_whatever_else_is_read(tmp_path, cache):
    folder = write_model(tmp_path / "roberta", "xlm-roberta", "cls_token", ml_dtypes.bfloat16)
    encoder = load(str(folder), print)
    assert is_faithful(encoder, folder, first_position=2, first_token=True)
    assert [*cache.rglob("sentencepiece.bpe.model")] and not [*cache.rglob("tokenizer.json")]

    texts = [*TEXTS, "", "half an emoji \ud83d", "tea " * 1000]
    together = encoder(texts)
    assert together.dtype == np.float32 and np.allclose(np.linalg.norm(together, axis=1), 1)
    with ThreadPoolExecutor(4) as pool:
        assert (np.vstack([*pool.map(encoder, [[text] for text in texts])]) == together).all()
    assert encoder([]).shape == (0, WIDTH)


def test_a_folder_is_converted_again_only_when_it_changes(model):
    steps = []
    for _ in range(2):
        assert is_faithful(load(str(model), steps.append), model)
    assert steps == ["converting"]
    write_tokenizers(model, shifted=False)  # now sentencepiece's numbers are the wrong ones
    assert is_faithful(load(str(model), print), model)


def test_two_at_once_download_once_and_then_need_no_hub(hub, model, cache):
    hub.files["onnx/model.onnx"] = b"larger, and with the wrong pooling"
    steps = []
    with ThreadPoolExecutor() as pool:
        assert all(is_faithful(encoder, model) for encoder in pool.map(load, [NAME] * 2, [steps.append] * 2))
    assert hub.starts == [0] and steps[-2:] == ["downloading, 100% of 2 MB", "converting"]
    assert not [*cache.rglob("*.safetensors*")]
    hub.files = {}
    assert is_faithful(load(NAME, pytest.fail), model)


@pytest.mark.parametrize(("ranges", "starts"), [(True, [0, 1000, 3000, 3000]), (False, [0, 0, 0, 0])])
def test_a_download_that_is_cut_off_resumes(hub, onnx_vectors, ranges, starts):
    hub.cuts, hub.ranges = [1000, 2000, 0], ranges
    with pytest.raises(WindowseatError, match=r"model.onnx from tests/tiny stopped .* resumes"):
        load(NAME, print)
    assert load(NAME, print)(TEXTS) == onnx_vectors and hub.starts == starts


def test_a_damaged_download_is_not_kept(hub, onnx_vectors):
    hub.damage = lambda body: body[::-1]
    with pytest.raises(WindowseatError, match="arrived damaged"):
        load(NAME, print)
    hub.damage = bytes
    assert load(NAME, print)(TEXTS) == onnx_vectors


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("config.json", {"model_type": "mpnet"}, "model_type mpnet"),
        ("config.json", {"model_type": "bert", "hidden_act": "relu"}, "hidden_act relu"),
        ("1_Pooling/config.json", {"pooling_mode_max_tokens": True}, "pooling_mode_max_tokens"),
        ("modules.json", [{"type": "sentence_transformers.models.Dense"}], "a Dense module"),
    ],
)
def test_another_kind_of_model_is_refused_before_its_download(hub, file, content, cause):
    hub.files[file] = json.dumps(content).encode()
    with pytest.raises(WindowseatError, match=f"{cause}. Set `embedder` to"):
        load(NAME, print)
    assert not hub.starts


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"tokenizer.json": None}, "must hold tokenizer.json.* Add what is missing"),
        ({"config.json": "{"}, "config.json is not JSON.* Replace it"),
        ({"model.safetensors": "oops"}, "could not be converted .*header.* Check its files"),
        ({"model.safetensors": None, "model.onnx": "oops"}, "does not load. Replace the model's files.*Protobuf"),
    ],
)
def test_a_broken_folder_is_named_with_a_remedy(model, changes, message):
    for file, content in changes.items():
        (model / file).write_text(content) if content else (model / file).unlink()
    with pytest.raises(WindowseatError, match=message):
        load(str(model), print)


@pytest.mark.parametrize("name", ["tests/absent", "/no/such/folder"])
def test_an_unknown_name_is_named_with_a_remedy(name):
    with pytest.raises(WindowseatError, match=f"{name} is not a folder, .* Check the name"):
        load(name, print)


def test_a_cache_that_cannot_be_written_is_named(model, cache):
    cache.touch()
    with pytest.raises(WindowseatError, match=r"cache.* Check the permissions"):
        load(str(model), print)


def spoil(cache):
    """One byte among the weights, with which the model still loads."""
    (file,) = cache.rglob("model.data")
    with file.open("r+b") as weights:
        first = weights.read(1)[0]
        weights.seek(0)
        weights.write(bytes([first ^ 1]))


@pytest.fixture
def pin(hub, monkeypatch):
    files = {file: (len(body), hashlib.sha256(body).hexdigest()) for file, body in hub.files.items()}
    monkeypatch.setitem(PINNED, NAME, Pin(COMMIT, files, {}))
    return PINNED[NAME]


def test_a_damaged_file_of_the_right_size_is_replaced(hub, model, cache, caplog):
    load(NAME, print)
    spoil(cache)
    assert is_faithful(load(NAME, print), model) and hub.starts == [0, 0] and "is damaged" in caplog.text
    load(NAME, pytest.fail)


def test_a_pinned_model_is_fetched_by_its_files_names_and_cannot_change(hub, model, pin):
    good = hub.files["model.safetensors"]
    hub.files["model.safetensors"] = good[:-4] + bytes(4)
    with pytest.raises(WindowseatError, match="arrived damaged"):
        load(NAME, print)
    hub.files["model.safetensors"] = good
    assert is_faithful(load(NAME, print), model)
    assert {path for path, _ in hub.asked} == {f"/{NAME}/resolve/{COMMIT}/{file}" for file in pin.files}


def test_an_earlier_versions_cache_is_kept_while_it_matches_the_pin(hub, cache, pin):
    load(NAME, print)
    (checksums,) = cache.rglob("checksums.json")
    pin.converted.update(json.loads(checksums.read_text()))
    checksums.unlink()
    load(NAME, pytest.fail)
    spoil(cache)
    load(NAME, print)
    assert hub.starts == [0, 0]


def test_a_folder_whose_vectors_are_not_finite_is_named_with_a_remedy(model):
    weights = load_file(model / "model.safetensors")
    weights["encoder.layer.1.output.LayerNorm.bias"][0] = np.nan
    save_file(weights, model / "model.safetensors")
    with pytest.raises(WindowseatError, match=r"model does not load. Replace the model's files.* not finite"):
        load(str(model), print)


def test_a_seat_that_closes_leaves_no_load_behind(model, prompter, data):
    """The last exchange is still being taken in, and would have the encoder read it."""

    async def left_behind():
        async with AsyncWindowseat(prompter.url, data_dir=data, embedder=str(model), keep="nothing") as seat:
            await seat.chat(MODEL, [user("Thanks!")], user="ana")
        return [task.get_coro().__name__ for task in asyncio.all_tasks()]

    assert asyncio.run(left_behind()) == ["left_behind"]


def test_no_vector_that_is_not_finite_is_stored_and_a_repaired_model_catches_up(model, open_seat, data):
    """The damage is in one word's row, which no probe meets."""

    def stored():
        return [np.frombuffer(row, STORED_FLOAT) for (row,) in Backing(data).sql("SELECT data FROM vectors")]

    table, damaged = np.float32([[1, 0], [0, 1]]), np.float32([[1, 0], [np.nan, 1]])
    tokenizer = Tokenizer(models.WordLevel({"?": 0, "barometer": 1}, unk_token="?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(model / "tokenizer.json"))
    (model / "model.safetensors").unlink()
    (model / "model.onnx").write_bytes(looking_up(damaged))
    with open_seat(embedder=str(model)) as seat:
        say(seat, "The barometer fell.")
        eventually(lambda: "not finite" in str(seat.fit(MODEL, [user("Where is the barometer?")], user="ana").report))
    assert not stored()
    (model / "model.onnx").write_bytes(looking_up(table))
    say(open_seat(embedder=str(model)), "tea")
    eventually(lambda: len(stored()) == 4)
    assert np.isfinite(stored()).all()


# What leaves the machine. The README's "What it contacts" must stay true.

WATCH = """
import os, sys

def watch(event, args):
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo"):
        host, port = (args if event == "socket.getaddrinfo" else args[1])[:2]
        with open(os.environ["CONTACTS"], "a") as file:
            print(f"http://{host.decode() if isinstance(host, bytes) else host}:{port}", file=file)
        if host not in ("127.0.0.1", b"127.0.0.1"):
            raise PermissionError(host)

sys.addaudithook(watch)
"""
PROGRAM = """
import huggingface_hub.constants, sys, time, windowseat

with windowseat.Windowseat() as seat:
    while "embedding model" in str(seat.session(sys.argv[1], user="ana").say("Where is the key?").report["warnings"]):
        time.sleep(0.1)
"""


def through_the_library(tmp_path):
    subprocess.run([sys.executable, "-c", PROGRAM, MODEL], check=True, timeout=60)


def through_the_proxy(tmp_path):
    port = free_port()
    with listening([WINDOWSEAT, "serve", "--port", str(port)], port, tmp_path / "proxy.log") as running:
        proxy = Proxy(*running, tmp_path)
        assert proxy.chat([user("Where is the key?")], "/u/ana").is_success
        eventually(lambda: "is ready" in proxy.log.read_text("utf-8"))


@pytest.mark.parametrize("door", [through_the_library, through_the_proxy])
def test_only_the_upstream_and_the_hub_are_contacted(door, hub, prompter, tmp_path, cache, monkeypatch):
    """ONNX Runtime's own sockets cannot be watched from Python, but it first queues its events in the home folder."""
    (home := tmp_path / "home").mkdir()
    (tmp_path / "sitecustomize.py").write_text(WATCH)
    for name in list(os.environ):
        if name.upper().endswith(("_TELEMETRY", "_PROXY")) or name in ("CI", "DO_NOT_TRACK", "HF_HOME"):
            monkeypatch.delenv(name)
    given = {"HOME": home, "CONTACTS": tmp_path / "contacts", "AI_AGENT": "some-agent", "WINDOWSEAT_EMBEDDER": NAME}
    for name, value in (
        given | {"WINDOWSEAT_UPSTREAM": prompter.url, "WINDOWSEAT_DATA_DIR": tmp_path / "data"}
    ).items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.setenv("PYTHONPATH", os.environ.get("PYTHONPATH", str(tmp_path)) + os.pathsep + str(tmp_path))
    door(tmp_path)
    assert set((tmp_path / "contacts").read_text().split()) == {prompter.url, os.environ["HF_ENDPOINT"]}
    assert all(NAME in path and "agent" not in headers["User-Agent"] for path, headers in hub.asked)
    assert not [*home.iterdir()] and [folder.name for folder in cache.iterdir()] == ["windowseat"]
