"""How each family of byte-level vocabularies splits text before merging, by `tokenizer.ggml.pre`."""

CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
LEAD = r"[^\r\n\p{L}\p{N}]?"
SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
UPPER, LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
CASED_WORD = rf"{LEAD}(?:{UPPER}*{LOWER}+|{UPPER}+{LOWER}*)"
DIGIT, DIGITS = r"\p{N}", r"\p{N}{1,3}"
GPT2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)"

CJK = r"[\u0800-\u9fa5\uac00-\ud7ff]+"  # as DeepSeek draws it
SYMBOLS = r" ?[^\s\p{L}\p{N}]+"
NOT_HAN = r"[\p{L}&&[^\p{Han}]]"


def _by_word(number: str, letters: str = r"\p{L}") -> str:
    return rf"{CONTRACTION}|{LEAD}[{letters}]+|{number}| ?[^\s{letters}\p{{N}}]+[\r\n]*|{SPACES}"


def _by_case(number: str, ending: str = "") -> str:
    return rf"{CASED_WORD}{ending}|{number}|{SYMBOLS}[\r\n/]*|{SPACES}"


LLAMA3 = "llama3 llama-v3 llama-bpe falcon3 falcon-h1 pixtral midm-2.0 lfm2"
FAMILIES = {
    "default": [r"[\p{P}\$\+<=>\^~\|]+", GPT2, r"\p{N}+", "[0-9]{3}"],
    "falcon": [r"[\p{P}\$\+<=>\^~\|`]+", GPT2, "[0-9]{3}"],
    "gpt-2 phi-2 mpt olmo exaone4 a.x-4.0": [GPT2],
    "smollm starcoder refact command-r exaone": [DIGIT, GPT2],
    f"{LLAMA3} dbrx smaug-bpe glm4 glm5 chatglm-bpe": [_by_word(DIGITS)],
    "qwen2 deepseek-r1-qwen stablelm2 solar-open": [_by_word(DIGIT)],
    "qwen35": [_by_word(DIGIT, r"\p{L}\p{M}")],
    "tekken": [_by_case(DIGIT)],
    "gpt-4o llama4 kanana2 minimax-m2": [_by_case(DIGITS, f"{CONTRACTION}?")],
    # llama.cpp does not part Kimi's words at a capital, as Kimi's own tokenizer does.
    "kimi-k2": [rf"\p{{Han}}+|{LEAD}{NOT_HAN}+{CONTRACTION}?|{DIGITS}|{SYMBOLS}[\r\n]*|{SPACES}"],
    "exaone-moe": [  # a run of words is one piece
        rf"{CONTRACTION}|{LEAD}\p{{L}}(?:\p{{M}}| ?\p{{L}})*|{DIGIT}|{SYMBOLS}[\r\n/]?|{SPACES}"
    ],
    "deepseek-coder": [r"[\r\n]", r"\s?\p{L}+", r"\s?\p{P}+", CJK, DIGIT],
    "deepseek-llm": [
        r"[\r\n]",
        r"\s?[\p{Lu}\p{Ll}\p{Lt}]+",
        r"\s?[!-/:-~\uff01-\uff0f\uff1a-\uff5e\u2018-\u201f\u3000-\u3002]+",
        r"(?<!\s)\s+\z",  # without the look back, a long run of spaces takes quadratic time
        CJK,
        r"\p{N}+",
    ],
    "deepseek-v3": [
        DIGITS,
        r"[\u4e00-\u9fa5\u3040-\u30ff]+",
        r"[!-/:-@\[-`{-~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+| ?[\p{P}\p{S}]+[\r\n]*|" + SPACES,
    ],
}
SPLITS = {name: patterns for names, patterns in FAMILIES.items() for name in names.split()}

ADDS_BOS = {*LLAMA3.split(), "tekken"}  # unless the metadata says otherwise
# These take a word that is in the vocabulary as it is, without merging up to it.
WHOLE_WORDS_FIRST = {*ADDS_BOS, "glm5"}
