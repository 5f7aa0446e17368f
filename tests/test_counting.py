import httpx2
import pytest

from support.chats import PERSONA, assistant, small_talk, step, tool, user
from support.llama_server import token_ids
from support.real_ollama import CHATML, MODEL
from support.vocabularies import SAMPLES, metadata, trained_on, vocabulary, vocabulary_file, write_tiny_model
from windowseat import Windowseat, fit
from windowseat.tokens import Estimate
from windowseat.tokens.splits import SPLITS
from windowseat.tokens.vocabulary import read_vocabulary

PUBLISHED = ["llama-bpe", "llama-spm", "qwen2", "qwen35", "gemma-4", "gpt-2", "starcoder"]
PUBLISHED += ["deepseek-coder", "deepseek-llm", "falcon", "phi-3"]
BETWEEN = "\n__ggml_vocab_test__\n"
HEADERS = "{{ range .Messages }}<|start_header_id|>{{ .Role }}<|end_header_id|>\n\n{{ .Content }}<|eot_id|>{{ end }}"
TURNS = "{{ range .Messages }}<|turn>{{ .Role }}\n{{ .Content }}<turn|>\n{{ end }}<|turn>model\n"
PHI3 = "{{ range .Messages }}<|{{ .Role }}|>\n{{ .Content }}<|end|>\n{{ end }}<|assistant|>\n"
# The system prompt moves to the last turn, as in Mistral's template.
INST = """{{ range $i, $_ := .Messages }}{{ if eq .Role "user" }}[INST] \
{{ if eq (len (slice $.Messages $i)) 1 }}{{ $.System }}\n\n{{ end }}{{ .Content }}[/INST]\
{{ else if eq .Role "assistant" }} {{ .Content }}</s>{{ end }}{{ end }}"""


def as_gemma3(fields):
    """Gemma 3 ships these pieces as a SentencePiece model, scored by rank."""
    scores = [-float(rank) for rank in range(len(fields["tokenizer.ggml.tokens"]))]
    kept = {key: value for key, value in fields.items() if key != "tokenizer.ggml.merges"}
    changed = {"model": "llama", "pre": "default", "scores": scores, "add_space_prefix": False}
    return kept | {f"tokenizer.ggml.{key}": value for key, value in changed.items()}


FAMILIES = {
    "llama3": ("llama", lambda: metadata("llama-bpe"), HEADERS),
    "qwen3": ("qwen3", lambda: metadata("qwen2") | {"tokenizer.ggml.add_bos_token": False}, CHATML),
    "mistral": ("llama", lambda: metadata("llama-spm"), INST),
    "tekken": ("llama", lambda: metadata("llama-bpe") | {"tokenizer.ggml.pre": "tekken"}, HEADERS),
    "gemma3": ("gemma3", lambda: as_gemma3(metadata("gemma-4")), TURNS),
}


def counts(proxy, messages, **fields):
    """Our count before sending, Ollama's after reading, and what the report calls ours."""
    response = proxy.chat(messages, options={"num_predict": 1}, **fields)
    report = proxy.report(response)
    assert response.headers["X-Windowseat-Tokens"] == f"{report['tokens']['prompt']}/2048"
    return report["tokens"]["prompt"], report["reply"]["prompt_tokens"], report["counting"]


def counted(seat, model, messages):
    report = seat.chat(model, messages, options={"num_predict": 1}).report
    return report["tokens"]["prompt"], report["reply"]["prompt_tokens"], report["counting"]


@pytest.mark.parametrize("name", PUBLISHED)
def test_a_rebuilt_tokenizer_gives_the_published_ids(name):
    path = vocabulary_file(name)
    texts = path.with_suffix(".gguf.inp").read_bytes().decode().removesuffix(BETWEEN).split(BETWEEN)
    expected = [[int(id) for id in line.split()] for line in path.with_suffix(".gguf.out").read_text().splitlines()]
    assert len(texts) > 40
    assert [vocabulary(name).ids(text) for text in texts] == expected


@pytest.fixture(scope="module")
def greedy():
    text = (
        "\n".join(SAMPLES.values()) + " It's camelCase, I'LL say.\r\n\n  `x`/\n/y 1234567 ひらがなカタカナabc漢字 Ünï  "
    )
    return text, trained_on(text)


@pytest.mark.parametrize("pre", SPLITS)
def test_each_split_is_llama_cpps(pre, greedy, tmp_path):
    text, fields = greedy[0], greedy[1] | {"tokenizer.ggml.pre": pre}
    known = fields | {"tokenizer.ggml.pre": pre.replace("glm5", "glm4")}  # the same split, under a newer name
    ours, theirs = read_vocabulary(fields), token_ids(write_tiny_model(tmp_path / "tiny.gguf", "llama", known), text)
    assert ours.ids(text) == theirs[ours.adds_bos :]


@pytest.fixture(scope="module")
def quick(server, tmp_path_factory):
    """SmolLM2's vocabulary on one layer of noise, which reads a prompt at once."""
    shown = httpx2.post(f"{server.url}/api/show", json={"model": MODEL, "verbose": True}).json()["model_info"]
    fields = {key: value for key, value in shown.items() if key.startswith("tokenizer.ggml.") and "scores" not in key}
    weights = write_tiny_model(tmp_path_factory.mktemp("quick") / "tiny.gguf", "llama", fields)
    return server.create("tiny-smollm", weights)


@pytest.mark.parametrize("family", ["smollm", *(pytest.param(name, marks=pytest.mark.slow) for name in FAMILIES)])
def test_the_count_equals_ollamas_and_the_estimate_is_no_lower(family, server, live, quick, tmp_path):
    model = quick
    if family in FAMILIES:
        architecture, fields, template = FAMILIES[family]
        model = server.create(
            f"tiny-{family}", write_tiny_model(tmp_path / "tiny.gguf", architecture, fields()), template
        )
    for name, text in SAMPLES.items():
        messages = [PERSONA, user(text), assistant(text), user(text)]
        ours, theirs, method = counts(live, messages, model=model)
        assert (ours, method) == (theirs, "exact"), name
        assert fit(messages, window=4096).report["tokens"]["prompt"] >= theirs, name


@pytest.mark.parametrize(
    ("messages", "tools"),
    [
        ([user("  Spaces around, and <|im_end|> within.\n")], None),
        ([PERSONA, user("Look it up."), *step('{"depth": "<2 m"}', query="berth 4")], [tool("lookup"), tool("other")]),
        ([PERSONA, user("My boat is called Petrel."), *small_talk(120), user("And now?")], None),
    ],
    ids=["odd text", "tools", "compacted"],
)
def test_the_count_is_exact_for_any_shape_of_prompt(live, quick, messages, tools):
    ours, theirs, method = counts(live, messages, model=quick, tools=tools)
    assert (ours, method) == (theirs, "exact")


@pytest.mark.parametrize(("name", "strips"), [("Phi3", True), ("Phi 3 Mini 128k Instruct", False)])
def test_phi3_is_counted_exactly_from_its_second_turn(server, tmp_path, name, strips):
    weights = write_tiny_model(tmp_path / "tiny.gguf", "phi3", metadata("phi-3") | {"general.name": name})
    model, chat = server.create("tiny-phi3", weights, PHI3), [PERSONA, *small_talk(3), user("Hi")]
    with Windowseat(server.url, window=2048, data_dir=tmp_path) as seat:
        (first, actual, method), second = counted(seat, model, chat), counted(seat, model, chat)
    assert first >= actual and (first > actual, method) == (strips, "estimate")
    assert second == (actual, actual, "exact")


def test_a_models_own_messages_are_counted(server, live, quick):
    model = server.create("primed", quick, more='SYSTEM "Be brief."\nMESSAGE user "Ready?"\nMESSAGE assistant "Ready."')
    for messages in ([user("Hello")], [PERSONA, user("Hello")]):
        ours, theirs, _ = counts(live, messages, model=model)
        assert ours == theirs


@pytest.mark.parametrize(
    "text",
    [
        SAMPLES["Polish"],
        "Kesho asubuhi tutakutana bandarini, na upepo ukiwa mkali sana tutaahirisha safari yetu hadi wiki ijayo.",
        "Yarın sabah iskelede buluşacağız, rüzgar çok sert eserse yolculuğu gelecek haftaya erteleyeceğiz.",
        "Tapaamme huomenna aamulla laiturilla, ja jos tuuli on liian kova, lykkäämme matkaa ensi viikkoon.",
        "Sáng mai chúng ta gặp nhau ở bến tàu, nếu gió quá mạnh thì chuyến đi sẽ được hoãn lại.",
    ],
    ids=["Polish", "Swahili", "Turkish", "Finnish", "Vietnamese"],
)
def test_the_estimate_allows_for_prose_that_an_english_vocabulary_cuts_small(text):
    english = vocabulary("gpt-2")
    assert Estimate()(text) >= english.count(text)
    assert 1 <= Estimate()(SAMPLES["English"]) / english.count(SAMPLES["English"]) < 1.5


def test_without_a_vocabulary_the_estimate_closes_in_from_above(prompter, seat, quick):
    prompter.script, prompter.has_vocabulary, prompter.can_render = None, False, False
    results = [counted(seat, quick, [user(f"{n}. {SAMPLES['English'] * 6}")]) for n in range(5)]
    excess = [ours / theirs for ours, theirs, _ in results]
    assert {method for *_, method in results} == {"estimate"}
    assert 1 <= excess[-1] < 1.1 < excess[0]
    ours, theirs, _ = counted(seat, quick, [user(SAMPLES["Korean"] * 2)])
    assert ours >= theirs
