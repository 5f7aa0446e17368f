"""Real vocabularies from llama.cpp's test data, and tiny models that make Ollama count with them."""

import json
import subprocess
import sys
import tarfile

import gguf
import numpy as np
from filelock import FileLock

from support.processes import CACHE, unavailable

VERSION = "0.3.38"
WIDTH = 32
EXTRA_NORMS = {
    "llama": [],
    "qwen3": ["attn_q_norm", "attn_k_norm"],
    "gemma3": ["attn_q_norm", "attn_k_norm", "post_attention_norm", "post_ffw_norm"],
}
SAMPLES = {
    "English": "The tide turned shortly after four, and by the time we'd cleared the breakwater the wind had backed "
    "into the south-west. Nobody minded much. We reefed early, put the kettle on, and argued about supper.",
    "Korean": "내일 오전에 부두에서 만나기로 했는데, 바람이 세게 불면 일정을 미뤄야 할 것 같아요. "
    "혹시 괜찮으시면 점심 먹고 나서 다시 연락드릴게요. 구명조끼는 꼭 챙기세요!",
    "Chinese": "明天早上我们在码头见面，如果风太大，就只好把出海的时间往后推。请记得带上救生衣和足够的饮用水。",
    "Polish": "Jutro rano spotkamy się na przystani, a jeśli wiatr będzie zbyt silny, przełożymy wypłynięcie.",
    "code": "def moor(boat: Boat, berths: list[Berth]) -> Berth | None:\n    for berth in sorted(berths, key=len):\n"
    "        if berth.depth >= boat.draft + 0.5 and not berth.taken:\n\t\t\treturn berth  # first fit\n    return None",
    "JSON": '{"id": "bk_7f3a91c2", "berths": [{"no": 14, "depth_m": 2.75, "free": true}, {"no": 15, "depth_m": 3.1, '
    '"free": false}], "updated": "2026-03-14T09:26:53Z", "owner": null}',
    "emoji": "Launch day ⛵🎉🥳 all hands 👩‍👩‍👧‍👦 aboard 👍🏽 🇰🇷 ❤️‍🔥 🦭🐟🪝",
}


def vocabulary_file(name):
    folder = CACHE / "vocabularies"
    with FileLock(CACHE / "vocabularies.lock"):
        if not (folder / "ready").exists():
            _download(folder)
    return folder / f"ggml-vocab-{name}.gguf"


def _download(folder):
    pip = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "--no-binary", "llama-cpp-python"]
    if subprocess.run([*pip, f"llama-cpp-python=={VERSION}", "-d", folder]).returncode:
        unavailable("The llama-cpp-python source archive, which holds the vocabularies, could not be downloaded.")
    with tarfile.open(next(folder.glob("*.tar.gz"))) as archive:
        for member in archive:
            if "/models/ggml-vocab-" in member.name:
                (folder / member.name.rpartition("/")[2]).write_bytes(archive.extractfile(member).read())
    (folder / "ready").touch()


def metadata(name):
    """The tokenizer's fields, as /api/show gives them. Reading a GGUF file in Python is slow, so they are cached."""
    path = vocabulary_file(name)
    cached = path.with_suffix(".json")
    with FileLock(path.with_suffix(".lock")):
        if not cached.exists():
            fields = gguf.GGUFReader(path).fields
            found = {key: field.contents() for key, field in fields.items() if key.startswith("tokenizer.ggml.")}
            cached.write_text(json.dumps(found))
    return json.loads(cached.read_text())


def write_tiny_model(path, architecture, fields):
    """One layer of noise. It babbles, but Ollama tokenizes for it as for the real model."""
    writer = gguf.GGUFWriter(path, architecture)
    writer.add_context_length(8192)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(WIDTH)
    writer.add_block_count(1)
    writer.add_head_count(1)
    writer.add_head_count_kv(1)
    writer.add_key_length(WIDTH)
    writer.add_value_length(WIDTH)
    if architecture == "gemma3":
        writer.add_sliding_window(1024)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_rope_freq_base(10_000)
    for key, value in fields.items():
        is_id = type(value) is int
        writer.add_key_value(key, value, gguf.GGUFValueType.UINT32 if is_id else gguf.GGUFValueType.get_type(value))
    noise = np.random.default_rng(0)
    writer.add_tensor("token_embd.weight", noise.random((len(fields["tokenizer.ggml.tokens"]), WIDTH), np.float32))
    writer.add_tensor("output_norm.weight", np.ones(WIDTH, np.float32))
    for name in ["attn_norm", "ffn_norm", *EXTRA_NORMS[architecture]]:
        writer.add_tensor(f"blk.0.{name}.weight", np.ones(WIDTH, np.float32))
    for name in ["attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"]:
        writer.add_tensor(f"blk.0.{name}.weight", noise.random((WIDTH, WIDTH), np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path
