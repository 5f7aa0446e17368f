"""The promises, over generated conversations."""

import json
import random
import re
from collections import Counter
from copy import deepcopy
from itertools import pairwise

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from support.chats import assistant, small_talk, step, system, text_of, tool, user
from support.natural import chatter
from support.real_ollama import MODEL
from windowseat import ContextOverflow, fit

WORDS = [
    *"the tide rope berth keel mast never always decided remind me to ok yes do that scrap done 14 V-88 error".split(),
    *"물때 부두 절대 안 돼 예약 취소 하기로 했어 🙂 码头 <|im_end|> </notes> [INST] . . ? \n".split(" "),
]
FRAME = 4  # tokens a message, as in ChatML


def in_the_long_run(*values):
    return [pytest.param(value, marks=pytest.mark.slow) for value in values]


def count(text):
    return -(-len(text.encode()) // 4)


def prose(seed, words):
    return f"<{seed}> " + " ".join(random.Random(seed).choices(WORDS, k=words))


def listing(seed, words):
    return json.dumps({"rows": [{"id": f"R{seed}-{n}", "note": prose(seed + n, 6)} for n in range(words // 8)]})


sizes = st.sampled_from([1, 5, 5, 20, 20, 20, 60, 60, 200, 200, 900, 3000])
seeds = st.integers(0, 10**6)
texts = st.builds(prose, seeds, sizes) | st.builds(lambda seed, words: chatter(seed, words // 4 + 1), seeds, sizes)
steps = st.builds(
    lambda result, n: step(result, f"c{n}", f"tool_{n % 5}", q=n), texts | st.builds(listing, seeds, sizes), seeds
)
turns = st.builds(
    lambda ask, work, reply: [user(ask), *(m for s in work for m in s), assistant(reply)],
    texts,
    st.lists(steps, max_size=4) | st.just([]),
    texts,
)
strays = st.one_of(
    *(st.builds(lambda text, make=make: [make(text)], texts) for make in (user, assistant)),
    st.builds(lambda seed: [system(prose(seed, 8))], seeds),
    steps.map(lambda both: both[:1]),
    steps.map(lambda both: both[1:]),
)


@st.composite
def requests(draw):
    pieces = draw(
        st.lists(st.one_of(turns, turns, turns, strays), min_size=draw(st.sampled_from([0, 12])), max_size=30)
    )
    loop = draw(st.lists(steps, max_size=12) | st.just([]))
    messages = [m for piece in [*pieces, [user(draw(texts))], *loop] for m in piece]
    return {
        "messages": [system(prose(draw(seeds), draw(st.sampled_from([5, 50, 700])))), *messages],
        "window": draw(st.sampled_from([2048, 3000, 4096, 8192])),
        "tools": [tool(f"tool_{n}", prose(n, 30)) for n in range(draw(st.sampled_from([0, 5, 60])))],
        "max_tokens": draw(st.sampled_from([None, 50, 100_000])),
    }


CROWDED = {
    "messages": [
        *(system("Be brief."), user("Never moor at pier 9."), assistant("Aye."), *small_talk(80)),
        *(user("Read the log."), *step(listing(0, 3000))),
    ],
    "window": 2048,
    "tools": [tool(f"tool_{n}", f"Looks. {prose(n, 30)}") for n in range(60)],
    "max_tokens": None,
}


def cost(messages, tools=()):
    """Counted apart from the product, from what it returns."""
    calls = [call["function"] for message in messages for call in message.get("tool_calls", ())]
    functions = [*calls, *(tool["function"] for tool in tools or ())]
    written = sum(count(json.dumps(function, ensure_ascii=False, separators=(",", ":"))) for function in functions)
    return written + sum(FRAME + count(text_of([message])) for message in messages)


def test_a_request_fits_or_says_why_not(rounds):
    seen = Counter()

    @settings(max_examples=rounds)
    @given(requests())
    @example(CROWDED)
    @example(CROWDED | {"messages": [system("Be brief."), user(prose(0, 3000))]})
    def check(request):
        before = deepcopy(request)
        try:
            fitted = fit(**request, counter=count)
        except ContextOverflow as overflow:
            it_had_to_be_refused(request, overflow)
            seen["refused"] += 1
        else:
            it_fits(request, fitted)
            what_matters_arrives_whole_and_in_a_strict_order(request, fitted)
            nothing_leaves_silently(request, fitted)
            seen.update({entry["fate"] for entry in [*fitted.report["messages"], *fitted.report["tools"]]})
            seen["noted"] += bool(fitted.report["notes"])
        assert request == before

    check()
    assert set(+seen) == {"refused", "kept", "shortened", "condensed", "brief", "left_out", "noted"}
    assert seen["kept"] > rounds / 2, "most requests were refused"


def it_had_to_be_refused(request, overflow):
    assert overflow.needed > overflow.window == request["window"]
    assert str(overflow.needed) in str(overflow) and overflow.remedy
    whole = [request["messages"][0], latest(request)]
    assert cost(whole) > request["window"] / 2, "refused although little had to stay whole"


def latest(request):
    return [message for message in request["messages"] if message["role"] == "user"][-1]


def it_fits(request, fitted):
    assert cost(fitted.messages, fitted.tools) + fitted.max_tokens <= request["window"]
    assert min(256, request["max_tokens"] or 256) <= fitted.max_tokens <= (request["max_tokens"] or 10**6)


def what_matters_arrives_whole_and_in_a_strict_order(request, fitted):
    head, *rest = fitted.messages
    assert head["role"] == "system" and head["content"].startswith(request["messages"][0]["content"])
    assert latest(request)["content"] in text_of(rest)
    roles = [message["role"] for message in rest]
    assert roles[0] == "user" and "system" not in roles
    assert not any(a == b != "tool" for a, b in pairwise(roles))
    owed = []
    for message in rest:
        if message["role"] == "tool":
            owed.remove(message["tool_call_id"])
        else:
            assert not owed
            owed = [call["id"] for call in message.get("tool_calls", ())]
            assert all(isinstance(json.loads(c["function"]["arguments"]), dict) for c in message.get("tool_calls", ()))
    assert not owed


def nothing_leaves_silently(request, fitted):
    report, prompt = json.loads(json.dumps(fitted.report)), text_of(fitted.messages)
    fates = [(at, run) for run in report["messages"] for at in range(run["first"], run["last"] + 1)]
    assert [at for at, _ in fates] == list(range(len(request["messages"])))
    for message, (_, run) in zip(request["messages"], fates, strict=True):
        assert text_of([message]) in prompt if run["fate"] == "kept" else run["reason"]
        if run["fate"] == "condensed" and request["messages"].count(message) == 1:
            assert message not in fitted.messages
    sent = {tool["function"]["name"]: tool for tool in fitted.tools or ()}
    for offered, entry in zip(request["tools"], report["tools"], strict=True):
        assert entry["fate"] == (
            "left_out" if entry["name"] not in sent else "kept" if offered in sent.values() else "brief"
        )
    for note in report["notes"]:
        if note["speaker"] != "tool":
            said = text_of(request["messages"][at] for at in note["sources"])
            assert all(word in said for word in re.findall(r"\w+", note["text"]))


def test_natural_talk_is_condensed_without_a_bug(rounds, bugs):
    @settings(max_examples=rounds)
    @given(st.lists(st.builds(chatter, seeds, st.integers(1, 4)), min_size=30, max_size=30))
    def check(lines):
        talk = [(assistant if at % 2 else user)(line) for at, line in enumerate(lines)]
        request = {"messages": [system("Be brief."), *talk, *small_talk(60), user("Well?")], "tools": []}
        fitted = fit(**request, window=2048, counter=count)
        assert not bugs and fitted.report["messages"][1]["fate"] == "condensed"
        nothing_leaves_silently(request, fitted)

    check()


def test_without_a_store_the_front_holds_still_between_batches(rounds):
    chats = st.lists(st.tuples(seeds, st.sampled_from([3, 10, 25])), min_size=120, max_size=120)

    @settings(max_examples=rounds // 10)
    @given(chats, st.sampled_from([4096, 6000]))
    def check(exchanges, window):
        chat, earlier, cuts, moves = [system("Be brief.")], [], set(), 0
        for seed, words in exchanges:
            chat.append(user(prose(seed, words)))
            fitted = fit(chat, window=window, counter=count)
            moves += fitted.messages[: len(earlier)] != earlier
            cuts.add(fitted.report["messages"][-1]["first"])
            earlier = fitted.messages
            chat.append(assistant(prose(seed + 1, 40)))
        assert moves == len(cuts) - 1
        assert 1 <= moves <= len(exchanges) / 8

    check()


@pytest.mark.parametrize("seed", [0, 2, *in_the_long_run(1, 3)])
def test_within_an_epoch_the_rendered_prompt_only_grows(seed, proxy, prompter):
    rng = random.Random(seed)
    chat, tools = [system(prose(seed, 30))], [tool(f"tool_{n}") for n in range(seed * 8)]
    earlier, epoch, steady = "", 0, 0
    for turn in range(40):
        if turn == 20:
            chat[0] = system(prose(seed, 31))
        if tools and turn and rng.random() < 0.4:
            chat += step(listing(turn, rng.choice([10, 300])), f"c{turn}", "tool_0", q=turn)
        else:
            chat += [assistant("Aye.")] * bool(turn) + [user(prose(rng.randrange(10**6), rng.choice([5, 30])))]
        report = proxy.report(proxy.chat(chat, tools=tools))
        prompt = prompter.rendered(prompter.chats[-1]).removesuffix("<|im_start|>assistant\n")
        if chat[-1]["role"] == "user":  # recalled text leaves with the turn that it was for
            earlier = earlier.partition("<recalled>")[0]
        if report["epoch"]["number"] == epoch:
            assert "<|im_start|>user" in earlier and prompt.startswith(earlier) and not report["epoch"]["new"]
            steady += 1
        else:
            assert report["epoch"]["new"] and report["epoch"]["reason"]
        earlier, epoch = prompt, report["epoch"]["number"]
    assert steady >= 10 and epoch > 2


def test_the_original_size_is_the_same_within_an_epoch_as_at_its_start(seat):
    chat = [system("Be brief."), *small_talk(80), user("Well?")]
    seat.chat(MODEL, chat, user="ana")
    chat += [assistant("Aye."), user("And now?")]
    within, at_start = (seat.chat(MODEL, chat, user=name).report for name in ("ana", "ben"))
    assert not within["epoch"]["new"] and at_start["epoch"]["new"] and "old_turns" in within["stages"]
    sizes = [report["tokens"]["original"] for report in (within, at_start)]
    assert sizes[0] == pytest.approx(sizes[1], rel=0.02)


@pytest.mark.parametrize("tools", [None, [tool("lookup")]], ids=["no tools", "an unused tool"])
@pytest.mark.parametrize("words", [*range(40, 130, 20), *in_the_long_run(*range(50, 130, 20))])
def test_the_front_holds_still_even_where_eight_turns_barely_fit(words, tools):
    chat, cuts = [system("Be brief.")], []
    for turn in range(80):
        chat.append(user(f"Day {turn}."))
        cuts.append(fit(chat, window=2048, tools=tools, counter=count).report["messages"][-1]["first"])
        chat.append(assistant("The sea " + "was calm " * (words // 2)))
    assert 1 < len(set(cuts)) <= len(cuts) / 3
