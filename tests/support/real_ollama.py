"""A real Ollama with SmolLM2-135M."""

import json
import os
import re
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx2
from filelock import FileLock
from huggingface_hub import hf_hub_download

from support.processes import CACHE, free_port, listening, program, unavailable

MODEL, VERSION = "smol", "0.24.0"
DEFAULT_WINDOW = 3072
FILES = ["config.json", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "model.safetensors"]
CHATML = """\
{{- if .Tools }}<|im_start|>system
Answer with a call to one of these: {{ json .Tools }}<|im_end|>
{{ end }}
{{- range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}
{{- range .ToolCalls }}<tool_call>{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}</tool_call>
{{- end }}<|im_end|>
{{ end }}<|im_start|>assistant
"""


@dataclass
class RealOllama:
    url: str
    binary: str
    folder: Path
    parameters: str  # of every model that it creates

    @property
    def log(self):
        return (self.folder / "ollama.log").read_text("utf-8", "replace")

    @property
    def loads(self):
        return self.log.count("Operation:commit")

    def allocated_cache(self, name, window):
        """Loads a model, and reads from the log how many bytes its KV cache took."""
        start, body = len(self.log), {"model": name, "options": {"num_ctx": window}}
        answer = httpx2.post(f"{self.url}/api/chat", json=body, timeout=300)
        assert answer.is_success, answer.text
        by_llama_cpp = re.findall(r"(?:KV|RS) buffer size = +([\d.]+) (M)iB", self.log[start:])
        # Where llama.cpp runs the model, Ollama's own line is only an estimate.
        sizes = by_llama_cpp or re.findall(r'msg="kv cache" .*size="([\d.]+) ([KMG])iB', self.log[start:])
        return sum(float(number) * 1024 ** " KMG".index(unit) for number, unit in sizes)

    def create(self, name, source=MODEL, template=CHATML, more=""):
        modelfile = self.folder / "Modelfile"
        lines = [f"FROM {source}", f'TEMPLATE """{template}"""', "PARAMETER stop <|im_end|>", self.parameters, more]
        modelfile.write_text("\n".join(lines), "utf-8")
        return self._create(name, modelfile, *["-q", "q8_0"] * Path(source).is_dir())

    def weights_file(self, name=MODEL):
        shown = httpx2.post(f"{self.url}/api/show", json={"model": name}).json()
        return re.search(r"^FROM (.+)$", shown["modelfile"], re.MULTILINE)[1]

    def create_embedder(self):
        """`ollama create` takes no subfolders, so the pooling's settings move into the main config."""
        files = [*FILES, "vocab.txt"]
        name, weights = "sentence-transformers/all-MiniLM-L6-v2", CACHE / "embedder"
        _download(name, files, weights)
        config = json.loads((weights / "config.json").read_text()) | {"pooling_mode_mean_tokens": True}
        (weights / "config.json").write_text(json.dumps(config))
        (weights / "modules.json").write_text('[{"path": ".", "type": "sentence_transformers.models.Pooling"}]')
        (modelfile := self.folder / "Modelfile").write_text(f"FROM {weights}\n{self.parameters}", "utf-8")
        return self._create("minilm", modelfile)

    def _create(self, name, modelfile, *flags):
        argv = [self.binary, "create", name, "-f", modelfile, *flags]
        subprocess.run(argv, env=os.environ | {"OLLAMA_HOST": self.url}, check=True, capture_output=True)
        return name


def download_weights(size="135M"):
    folder = CACHE / ("smol" if size == "135M" else f"smol-{size.lower()}")
    _download(f"HuggingFaceTB/SmolLM2-{size}-Instruct", FILES, folder)
    return str(folder)


def _download(repository, files, folder):
    """Each file by its name, since a mirror of the hub may not list a repository."""
    try:
        for file in files:
            if not (folder / file).exists():
                hf_hub_download(repository, file, local_dir=folder)
    except OSError as error:
        unavailable(f"{repository} could not be downloaded: {error}")


@contextmanager
def real_ollama(folder, all_cores=False, **settings):
    """Each setting is an OLLAMA_* variable. A model's threads spin as they wait, so on busy cores one is best."""
    binary, port = program("ollama", f"ollama={VERSION}=cpu*"), free_port()
    env = {
        "OLLAMA_HOST": f"127.0.0.1:{port}",
        "OLLAMA_MODELS": str(CACHE / ("models" if all_cores else "one-thread-models")),
        "OLLAMA_CONTEXT_LENGTH": str(DEFAULT_WINDOW),
        "OLLAMA_NO_CLOUD": "1",
        "OLLAMA_NOPRUNE": "1",  # another server may be writing to the same store
    } | {f"OLLAMA_{name.upper()}": str(value) for name, value in settings.items()}
    with listening([binary, "serve"], port, folder / "ollama.log", env) as (_, url):
        server = RealOllama(url, binary, folder, "" if all_cores else "PARAMETER num_thread 1")
        with FileLock(CACHE / "model.lock"):
            if httpx2.post(f"{url}/api/show", json={"model": MODEL}).is_error:
                server.create(MODEL, download_weights())
        yield server
