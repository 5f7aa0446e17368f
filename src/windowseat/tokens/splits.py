"""How each family of byte-level vocabularies splits text before merging, by `tokenizer.ggml.pre`."""

CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
LEAD = r"[^\r\n\p{L}\p{N}]?"
SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
UPPER, LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
CASED_WORD = rf"{LEAD}(?:{UPPER}*{LOWER}+|{UPPER}+{LOWER}*)"
DIGIT, DIGITS = r"\p{N}", r"\p{N}{1,3}"
GPT2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)"


def _by_word(number: str, letters: str = r"\p{L}") -> str:
    return rf"{CONTRACTION}|{LEAD}[{letters}]+|{number}| ?[^\s{letters}\p{{N}}]+[\r\n]*|{SPACES}"


def _by_case(number: str, ending: str = "") -> str:
    return rf"{CASED_WORD}{ending}|{number}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*|{SPACES}"


LLAMA3 = "llama3 llama-v3 llama-bpe falcon3 falcon-h1 midm-2.0 lfm2"
FAMILIES = {
    "default": [r"[\p{P}\$\+<=>\^~\|]+", GPT2, r"\p{N}+", "[0-9]{3}"],
    "gpt-2 phi-2 mpt olmo exaone4": [GPT2],
    "smollm starcoder refact command-r exaone": [DIGIT, GPT2],
    f"{LLAMA3} dbrx smaug-bpe glm4 chatglm-bpe": [_by_word(DIGITS)],
    "qwen2 deepseek-r1-qwen stablelm2": [_by_word(DIGIT)],
    "qwen35": [_by_word(DIGIT, r"\p{L}\p{M}")],
    "tekken": [_by_case(DIGIT)],
    "gpt-4o llama4": [_by_case(DIGITS, f"{CONTRACTION}?")],
}
SPLITS = {name: patterns for names, patterns in FAMILIES.items() for name in names.split()}

# These take a word that is in the vocabulary as it is, without merging up to it.
WHOLE_WORDS_FIRST = {*LLAMA3.split(), "tekken"}
