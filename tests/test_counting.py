import pytest

from support.chats import PERSONA, assistant, small_talk, step, tool, user
from support.real_ollama import CHATML, MODEL
from support.vocabularies import SAMPLES, metadata, vocabulary_file, write_tiny_model
from windowseat import fit
from windowseat.tokens import Estimate
from windowseat.tokens.vocabulary import read_vocabulary

PUBLISHED = ["llama-bpe", "llama-spm", "qwen2", "qwen35", "gemma-4", "gpt-2", "starcoder"]
BETWEEN = "\n__ggml_vocab_test__\n"
HEADERS = "{{ range .Messages }}<|start_header_id|>{{ .Role }}<|end_header_id|>\n\n{{ .Content }}<|eot_id|>{{ end }}"
TURNS = "{{ range .Messages }}<|turn>{{ .Role }}\n{{ .Content }}<turn|>\n{{ end }}<|turn>model\n"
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


@pytest.mark.parametrize("name", PUBLISHED)
def test_a_rebuilt_tokenizer_gives_the_published_ids(name):
    vocabulary, path = read_vocabulary(metadata(name)), vocabulary_file(name)
    texts = path.with_suffix(".gguf.inp").read_bytes().decode().removesuffix(BETWEEN).split(BETWEEN)
    expected = [[int(id) for id in line.split()] for line in path.with_suffix(".gguf.out").read_text().splitlines()]
    assert len(texts) > 40
    assert [vocabulary.ids(text) for text in texts] == expected


@pytest.mark.parametrize("family", ["smollm", *FAMILIES])
def test_the_count_equals_ollamas_and_the_estimate_is_no_lower(family, server, live, tmp_path):
    model = MODEL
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
def test_the_count_is_exact_for_any_shape_of_prompt(live, messages, tools):
    ours, theirs, method = counts(live, messages, tools=tools)
    assert (ours, method) == (theirs, "exact")


def test_a_models_own_messages_are_counted(server, live):
    model = server.create("primed", more='SYSTEM "Be brief."\nMESSAGE user "Ready?"\nMESSAGE assistant "Ready."')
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
    english = read_vocabulary(metadata("gpt-2"))
    assert Estimate()(text) >= english.count(text)
    assert 1 <= Estimate()(SAMPLES["English"]) / english.count(SAMPLES["English"]) < 1.5


def test_without_a_vocabulary_the_estimate_closes_in_from_above(prompter, start_proxy):
    prompter.script, prompter.has_vocabulary, prompter.can_render = None, False, False
    proxy = start_proxy(prompter.url, window=2048)
    results = [counts(proxy, [user(f"{n}. {SAMPLES['English'] * 6}")]) for n in range(5)]
    excess = [ours / theirs for ours, theirs, _ in results]
    assert {method for *_, method in results} == {"estimate"}
    assert 1 <= excess[-1] < 1.1 < excess[0]
    ours, theirs, _ = counts(proxy, [user(SAMPLES["Korean"] * 2)])
    assert ours >= theirs
