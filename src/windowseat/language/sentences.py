"""Where sentences and clauses begin and end. Each function takes time in proportion to its text."""

import re
from collections.abc import Iterator

Range = tuple[int, int]

LONGEST = 280  # characters
# A search holds the GIL from one match to the next. So each pattern opens with the characters that a match can begin
# with, and passes over all others at once.
END = re.compile(
    r"(?=[.!?…।؟۔։።。！？ㅋㅎㅠㅜ~\r\n])(?:"
    r"""(?<![.!?…])[.!?…।؟۔։።]++["'”’»)\]*]*+(?=\s)|[。！？]++[」』”）]*+|(?<![ㅋㅎㅠㅜ~])[ㅋㅎㅠㅜ~]{2,}+(?= )"""
    r"|(?<![^\n]{59}[a-z,])\r?\n|\n(?![a-z]+ ))"  # but not where a line was broken to fit a margin
)
WORD_BEFORE = re.compile(r"[\w.]*\Z")
# These lead on to something, so they end no sentence, even before a capital letter.
ABBREVIATIONS = frozenset(
    "approx appr apt asst av avda ave bzw ca capt cf col dept dr dra dott eg esp etwa evtl fig fr ft gen ggf gov hr ie"
    " incl inkl jl lt mlle mme mr mrs ms mt nr pp prof rev sgt sig sok sr sra srta st ste str tel vgl vol vs"
    " e.g i.e z.b d.h u.a p.ej т.е т.к ул им пр тел стр".split()
)
MAY_END = frozenset(  # and these end one only before a capital letter
    "al aug blvd co corp dec etc feb govt hrs inc jan jr kg km lbs ltd max min mins misc nov oct oz rd sec sept tbsp"
    " tsp usw руб тыс".split()
)
GERMAN_MONTH = re.compile(r"(?:Januar|Februar|März|April|Mai|Juni|Juli|August|September|Oktober|November|Dezember)\b")

CLAUSE_END = re.compile(
    r"(?=[;, 、，])(?:; +"
    r"|,? (?:and|but) (?=(?:i|i['’]?m|i['’]ve|we|he|she|they) \w|(?:my|our|his|her) (?:\w+ ){1,3}(?:is|are|was|has)\b)"
    r"|,? and (?=(?:now |also )?(?:(?:live|work|study) (?:in|at|as|for|near)|(?:am|have|drive|own|teach|speak)) \w)"
    r"|, (?:so )?(?=(?:what|how|where|which|any|can you|could you|should i|do you)\b[^?]{1,200}\?)"
    r"|,? (?:et (?=je |j['’]|nous )|und (?=ich |wir |(?:arbeite|wohne|lebe|habe|bin) )"
    r"|dan (?=saya |aku |bekerja |tinggal )"
    r"|[ye] (?=yo |io |eu |(?:trabajo|trabalho|lavoro|vivo|moro|abito|tengo|tenho|ho|soy|sou|sono) )"
    r"|и (?=я |мы |(?:работаю|живу|учусь) ))"
    r"|(?<=[ıiuü]m),? ve |(?<=[살했였었았]고),? (?![있싶나])|(?<=(?:다니|일하)고),? (?![있싶나])|(?<=살고 있고),? "
    r"|(?<=ていて)、|(?<=でいて)、|，(?=我|在.{1,12}(?:工作|上班)))",
    re.IGNORECASE,
)
# What follows one of these depends on it, so the sentence stays whole.
DEPENDENT = re.compile(
    r"\b(?:if|when|whenever|unless|until|suppose|imagine|that|said|says|thinks?|never|always|don['’]?t|si|wenn|если)\b"
    r"|[\"“「(]|만약|如果|もし",
    re.IGNORECASE,
)
SHORTEST_CLAUSE = 7  # bytes


def sentences(text: str) -> list[str]:
    return [" ".join(text[start:stop].split()) for start, stop in sentence_ranges(text, 0, len(text))]


def sentence_ranges(text: str, start: int, stop: int) -> Iterator[Range]:
    """One that runs on without a full stop is cut between words."""
    for end in END.finditer(text, start, stop):
        is_inner_quotation = end[0][-1] in '"”»' and text[end.end() + 1 : end.end() + 2].islower()  # "Stop!" she said
        if not is_inner_quotation and (end[0] != "." or _is_full_stop(text, start, end.start())):
            yield from _cut_to_size(text, start, end.end())
            start = end.end()
    yield from _cut_to_size(text, start, stop)


def clause_ranges(text: str, start: int, stop: int) -> Iterator[Range]:
    """Parts a sentence that says several things."""
    for end in CLAUSE_END.finditer(text, start, stop):
        if DEPENDENT.search(text, start, end.start()):
            break
        if len(text[start : end.start()].encode(errors="replace")) >= SHORTEST_CLAUSE and end.end() < stop:
            yield start, end.start()
            start = end.end()
    yield start, stop


def trimmed(text: str, start: int, stop: int) -> Range:
    piece = text[start:stop]
    return stop - len(piece.lstrip()), start + len(piece.rstrip())


def _is_full_stop(text: str, start: int, dot: int) -> bool:
    match = WORD_BEFORE.search(text, max(start, dot - 12), dot)
    word = match[0] if match else ""
    after = text[dot + 1 : dot + 16].lstrip(" \xa0")
    if word.isdigit():
        opens = not text[max(start, dot - 12) : dot - len(word)].strip()  # the number of a list's item
        return not (opens or (len(word) <= 2 and GERMAN_MONTH.match(after)))
    if word.lower() in ABBREVIATIONS or (len(word) == 1 and word.isupper() and word != "I"):
        return False
    is_short_form = (
        word.lower() in MAY_END or (word[-2:-1] == "." and word[-1].isalpha()) or word.lower() in ("no", "г")
    )
    return after[:1].isupper() if is_short_form else True


def _cut_to_size(text: str, start: int, stop: int) -> Iterator[Range]:
    while stop - start > LONGEST:
        edges = (text.rfind(mark, start + LONGEST // 3, start + LONGEST) + 1 for mark in (", ", "，", "、", " "))
        edge = next(filter(None, edges), start + LONGEST)
        yield from _cut_to_size(text, start, edge)
        start = edge
    start, stop = trimmed(text, start, stop)
    if start < stop:
        yield start, stop
