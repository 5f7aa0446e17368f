import json
import subprocess
import sys
from functools import cache

import ollama
import pytest
from openai.types.chat import ChatCompletionMessage

from support.chats import PERSONA, assistant, small_talk, step, system, text_of, tool, user
from windowseat import ContextOverflow, InvalidRequest, fit

PICTURE = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "QUJD" * 50_000, "detail": "low"}}


def words(text):
    return len(text.split())


def fates(fitted):
    return [(run["first"], run["last"], run["fate"]) for run in fitted.report["messages"]]


def test_a_request_that_fits_is_unchanged_to_the_last_unknown_field():
    messages = [
        {"role": "developer", "content": [{"type": "text", "text": "Be brief.", "cache_control": {"ttl": "1h"}}]},
        {"role": "user", "name": "skipper", "content": [{"type": "text", "text": "What is this?"}, PICTURE]},
        step("")[0] | {"refusal": None, "reasoning_content": "Hm."},
        step("A cleat.")[1],
        {"role": "assistant", "content": "", "tool_calls": [{"function": {"name": "lookup", "arguments": {"a": 1}}}]},
        {"role": "tool", "tool_name": "lookup", "content": ""},
        {"role": "user", "content": "And this?", "images": ["QUJD"], "mine": {"x": [1]}},
    ]
    tools = [tool("lookup") | {"strict": True}]
    fitted = fit(messages, window=8192, tools=tools)
    assert (fitted.messages, fitted.tools) == (messages, tools)
    assert (fitted.report["stages"], fitted.report["repairs"], fitted.report["warnings"]) == ([], [], [])
    fitted.messages[-1]["mine"]["x"].append(2)
    assert messages[-1]["mine"] == {"x": [1]}


def test_unknown_fields_survive_on_messages_that_change():
    head = {"role": "system", "name": "yard", "content": [{"type": "text", "text": "Hi.", "cache_control": {}}]}
    call, result = step("line\n" * 5000)
    chat = [
        head,
        user("Never moor at pier 9."),
        assistant("Aye."),
        *small_talk(99),
        user("Go."),
        call,
        result | {"x": 1},
    ]
    messages = fit(chat, window=2048).messages
    assert messages[0]["name"] == "yard" and messages[0]["content"][0] == head["content"][0]
    assert "pier 9" in text_of(messages[:1])
    assert messages[-1]["x"] == 1 and "left out" in messages[-1]["content"]


def test_the_clients_own_objects_are_taken():
    reply = ChatCompletionMessage(role="assistant", content="Aye.")
    chat = (ollama.Message(role="user", content="Hi"), reply, user("Bye"))
    assert fit(chat, window=4096).messages == [user("Hi"), assistant("Aye."), user("Bye")]


@pytest.mark.parametrize(
    ("given", "reserve", "scale"),
    [
        ({"window": 2048}, 409, 0.25),
        ({"window": 8192}, 1638, 1.0),
        ({"window": 131_072}, 4096, 2.0),
        ({"window": 8192, "max_tokens": 100}, 100, 1.0),
        ({"window": 8192, "thinking": True}, 2867, 1.0),
    ],
)
def test_the_budget(given, reserve, scale):
    report = fit([user("Hi")], **given).report
    assert (report["tokens"]["reserve"], report["scale"]) == (reserve, scale)


def test_the_reply_may_use_all_the_room_left_and_no_more():
    fitted = fit([user("Hi")], window=4096, max_tokens=32_000)
    assert fitted.max_tokens == 4096 - fitted.report["tokens"]["prompt"]
    assert fitted.options == {"num_ctx": 4096, "num_predict": fitted.max_tokens}


def test_small_windows_are_refused_or_warned_of():
    with pytest.raises(InvalidRequest, match="2048 or more"):
        fit([user("Hi")], window=2047)
    assert "4096" in fit([user("Hi")], window=4095).report["warnings"][0]


@pytest.mark.parametrize(
    ("window", "tier"), [(6143, "compact"), (6144, "standard"), (12_287, "standard"), (12_288, "full")]
)
def test_the_window_chooses_the_tier(window, tier):
    fitted = fit(
        [user("Hi")], window=window, system={name: f"I am {name}." for name in ("full", "compact", "standard")}
    )
    assert (fitted.messages[0], fitted.report["tier"]) == (system(f"I am {tier}."), tier)


def test_a_missing_tier_falls_to_the_nearest():
    assert fit([user("Hi")], window=8192, system={"compact": "c", "full": "f"}).report["tier"] == "compact"
    assert fit([user("Hi")], window=2048, system={"standard": "s", "full": "f"}).report["tier"] == "standard"


@pytest.mark.parametrize("image", [{"content": [PICTURE]}, {"content": "", "images": ["QUJD" * 50_000]}])
def test_an_image_counts_neither_as_its_base64_nor_as_nothing(image):
    bare, shown = (
        fit([{"role": "user"} | m], window=4096).report["tokens"]["prompt"] for m in ({"content": ""}, image)
    )
    assert shown - bare == 1024


def test_old_turns_go_in_one_batch_that_leaves_room():
    fitted = fit([PERSONA, *small_talk(300), user("Well?")], window=4096)
    assert fitted.report["stages"] == ["old_turns"]
    assert fitted.messages[-15:] == [*small_talk(7, start=293), user("Well?")]
    assert [fate for *_, fate in fates(fitted)] == ["kept", "condensed", "kept"]


def test_long_turns_of_the_past_cost_no_recent_one():
    chat = [*[user("Go on."), assistant("The sea was calm. " * 120)] * 12, *small_talk(7), user("Hm.")]
    assert fit(chat, window=2048).messages[-15:] == chat[-15:]


@pytest.mark.parametrize("stride", [320, pytest.param(20, marks=pytest.mark.slow)])
def test_things_give_way_in_the_stated_order(stride):
    """As the latest message grows, each thing is lost no sooner than the one before it."""
    early = [user("Never moor at pier 9."), assistant("Aye."), user("The mast is 11 metres tall."), assistant("Aye.")]
    work = [user("Read the log."), *step("an old line\n" * 200), assistant("Done.")]
    tools = [tool(f"t{n}", "Looks. " + "Really. " * 300) for n in range(5)]
    tiers = {"compact": "Be brief.", "standard": "Be brief. " * 100}

    @cache
    def intact(size):
        chat = [*early, *small_talk(60), *work, user("word " * size), *step("a new line\n" * 150, "c2")]
        fitted = fit(chat, window=8192, tools=tools, system=tiers, counter=words)
        prompt = text_of(fitted.messages)
        return {
            "tools in full": fitted.tools == tools,
            "old turns": small_talk(1)[0] in fitted.messages,
            "recent turns": small_talk(1, start=54)[0] in fitted.messages,
            "notes": "11 metres" in prompt,
            "newest result": "a new line\n" * 150 in prompt,
            "reserve": fitted.report["tokens"]["reserve"] == 1638,
            "rule": "pier 9" in prompt,
        }

    def losses(low, high):
        """Where nothing changes between two sizes, those in between are passed over."""
        if high - low == 20:
            return {name: high for name, whole in intact(high).items() if not whole}
        middle = (low + high) // 2
        return {} if intact(low) == intact(high) else losses(middle, high) | losses(low, middle)

    lost_at = {name: 1000 for name, whole in intact(1000).items() if not whole}
    with pytest.raises(ContextOverflow):
        for size in range(1000, 7400, stride):
            lost_at = losses(size, size + stride) | lost_at
        for size in range(7400, 8192, 20):  # here the last things go, one soon after another
            lost_at = losses(size, size + 20) | lost_at
    assert lost_at["recent turns"] < lost_at["notes"] <= lost_at["rule"]  # where, depends on how sure the note is
    sizes = [lost_at[name] for name in intact(1) if name != "notes"]
    assert sizes == sorted(sizes) and len(set(sizes)) >= len(sizes) - 1


def test_a_huge_result_is_cut_without_evicting_the_chat():
    lines = [f"pump {n} nominal" for n in range(4000)]
    lines[900], lines[2900] = "FATAL seacock jammed", "the stern gland drips"
    chat = [PERSONA, *small_talk(3), user("Anything about the gland?"), *step("\n".join(lines))]
    fitted = fit(chat, window=4096)
    kept = fitted.messages[-1]["content"].splitlines()
    assert fitted.messages[:-1] == chat[:-1]
    assert {lines[0], lines[900], lines[2900], lines[-1]} <= set(kept)
    marks = [line for line in kept if line not in lines]
    assert sum(int(mark.removeprefix("[...").split()[0]) for mark in marks) == len(lines) - len(kept) + len(marks)


def test_shortened_json_stays_valid_and_keeps_the_record_that_was_asked_for():
    boats = [{"name": f"Skiff {n}", "berth": n, "paid": True} for n in range(900)]
    boats[640] = {"name": "Petrel", "berth": 77, "paid": False}
    result = json.dumps({"log": "fine\n" * 3000 + "error: disk full\n", "boats": boats})
    short = json.loads(fit([user("Where is Petrel?"), *step(result)], window=2048).messages[-1]["content"])
    assert boats[640] in short["boats"] and short["boats"][-1].endswith("more")
    assert "error: disk full" in short["log"]


def test_a_huge_call_in_the_newest_step_is_shortened_to_valid_json():
    fitted = fit([user("Save it."), *step("Saved.", path="log.txt", text="a line\n" * 4000)], window=2048)
    assert json.loads(fitted.messages[1]["tool_calls"][0]["function"]["arguments"])["path"] == "log.txt"


def test_a_long_loop_keeps_its_task_its_last_steps_and_early_identifiers():
    first = step(json.dumps({"ticket_id": "TCK-90417", "text": "words " * 80}), "c0", "open_ticket")
    loop = [m for n in range(1, 80) for m in step("all clear " * 40, f"c{n}", berth=n)]
    fitted = fit([PERSONA, user("Audit the berths."), *first, *loop], window=4096, tools=[tool("lookup")])
    assert fitted.messages[1]["content"].startswith("Audit the berths.") and fitted.messages[-2:] == loop[-2:]
    assert "ticket_id: TCK-90417" in fitted.messages[1]["content"] and fitted.messages[0] == PERSONA


def test_identifiers_outlast_the_times_at_which_records_were_written():
    records = ({"created_at": f"{2000 + n}-03-14T09:30:00", "hull": {"code": f"HULL{n}"}} for n in range(90))
    loop = [m for n, record in enumerate(records) for m in step(json.dumps(record | {"log": "calm " * 200}), f"c{n}")]
    fitted = fit([PERSONA, user("Audit the hulls."), *loop], window=2048, tools=[tool("lookup")])
    assert text_of(fitted.messages[:2]).count("HULL") > 3 * text_of(fitted.messages[:2]).count("T09:30")


def test_the_times_in_a_long_listing_crowd_out_none_of_its_identifiers():
    records = [{"updatedAt": f"2025-03-{n + 1:02}T09:30:00", "code": f"HULL{n}"} for n in range(30)]
    chat = [user("List the hulls."), *step(json.dumps(records)), assistant("Aye."), *small_talk(200), user("Hm.")]
    assert text_of(fit(chat, window=4096, tools=[tool("lookup")]).messages[:1]).count("HULL") == 30


def test_a_reminder_after_tool_results_does_not_displace_the_task():
    loop = [m for n in range(80) for m in [*step("all clear " * 40, f"c{n}"), system("Stay on task.")]]
    assert fit([user("Audit the berths."), *loop], window=2048).messages[0]["content"].startswith("Audit the berths.")


def test_brief_tools_keep_names_types_and_enums():
    unit = {"type": "string", "enum": ["m", "ft"]}
    wordy = {"description": "Long. " * 200}
    big = tool("sound", "Measures depth. " + "More. " * 900, unit=unit | wordy, description={"type": "string"} | wordy)
    (brief,) = fit([user("Hi")], window=2048, tools=[big]).tools
    assert brief == tool("sound", "Measures depth.", unit=unit, description={"type": "string"})


def test_forced_recent_and_relevant_tools_stay_in_the_callers_order():
    tools = [tool(f"ledger_{n}", "Reads a page of accounts.") for n in range(99)] + [tool("tides", "물때와 조석 시간.")]
    chat = [user("Hi"), *step("ok", name="ledger_70"), assistant("Done."), user("내일 물때가 어때?")]
    choice = {"type": "function", "function": {"name": "ledger_90"}}
    fitted = fit(chat, window=2048, tools=tools, tool_choice=choice)
    assert [tool["function"]["name"] for tool in fitted.tools][-3:] == ["ledger_70", "ledger_90", "tides"]
    assert fitted.report["tokens"]["tools"] <= 2048 / 3


def test_the_tool_bias_line_needs_both_the_option_and_tools():
    def head(**given):
        return fit([PERSONA, user("News?")], window=4096, **given).messages[0]["content"]

    assert head(tool_bias=True) == head(tools=[tool("search")]) == PERSONA["content"]
    assert "call a tool" in head(tool_bias=True, tools=[tool("search")]).removeprefix(PERSONA["content"])


@pytest.mark.parametrize(
    ("messages", "part", "remedy"),
    [
        ([system("rule " * 3000), user("Hi")], "system prompt", "Shorten the system prompt"),
        ([PERSONA, *small_talk(50), user("word " * 3000)], "latest message", "split the latest message"),
    ],
)
def test_an_overflow_gives_the_numbers_and_a_remedy_that_works(messages, part, remedy):
    with pytest.raises(ContextOverflow, match=remedy) as caught:
        fit(messages, window=2048, counter=words)
    assert caught.value.parts[part] >= 3000
    assert "raise the window to 4096" in caught.value.remedy
    assert fit(messages, window=4096, counter=words).messages[-1] == messages[-1]


def test_an_orphaned_result_gets_a_call_and_the_report_says_so():
    fitted = fit([user("Depth?"), step("4 m")[1], user("Thanks.")], window=4096)
    assert [message["role"] for message in fitted.messages] == ["user", "assistant", "tool", "user"]
    assert fitted.messages[1]["tool_calls"][0]["id"] == "c1"
    assert "Tool result 1 had no call" in fitted.report["repairs"][0]


def test_a_system_message_in_mid_chat_keeps_its_place_and_outlives_its_turn():
    chat = [PERSONA, *small_talk(1), system("A storm\nis near."), user("And now?"), assistant("Reef.")]
    assert fit([*chat, user("Ok")], window=2048).messages[3] == user("A storm\nis near.\n\nAnd now?")
    assert "A storm\nis near." in fit([*chat, *small_talk(200), user("Ok")], window=2048).messages[0]["content"]


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"messages": []}, "empty"),
        ({"messages": "Hi"}, "must be a list"),
        ({"messages": [{"role": "robot", "content": "Hi"}]}, r"messages\[0\] has the unknown role 'robot'"),
        ({"messages": [{"content": "Hi"}]}, "no role"),
        ({"messages": [user(7)]}, r"messages\[0\].content must be a string"),
        ({"tools": [{"function": {}}]}, r"tools\[0\].function.name"),
        ({"system": {"tiny": "Hi"}}, "unknown tier 'tiny'"),
        ({"window": "4096"}, "window must be a whole number"),
        ({"max_tokens": 0}, "max_tokens"),
    ],
)
def test_bad_input_names_its_cause(given, cause):
    with pytest.raises(InvalidRequest, match=cause):
        fit(**{"messages": [user("Hi")], "window": 4096} | given)


def test_fit_loads_no_server_database_or_embedding_library():
    code = "import sys; from windowseat import fit; fit([{'role': 'user'}], window=4096); print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    heavy = {
        "starlette",
        "uvicorn",
        "httpx2",
        "pydantic",
        "sqlalchemy",
        "sqlite3",
        "tokenizers",
        "onnxruntime",
        "numpy",
    }
    assert "windowseat.library" in loaded and not loaded & heavy


def test_a_refused_message_that_the_client_kept_does_not_block_the_chat():
    fitted = fit([user("a line\n" * 6000), user("Never mind that. Hello!")], window=4096)
    assert fitted.messages[0]["content"].endswith("\n\nNever mind that. Hello!")
    assert fates(fitted) == [(0, 1, "shortened")]


def test_touching_user_messages_stay_whole_where_the_tools_can_give_way():
    task, tools = "Mend each toll. " * 330, [tool(f"t{n}", "Looks. " + "Really. " * 100) for n in range(5)]
    assert task in fit([user(task), user("So far, two are done.")], window=4096, tools=tools).messages[0]["content"]


def test_reasoning_gives_way_before_an_overflow():
    call, result = step("42")
    fitted = fit([user("Go."), call | {"reasoning_content": "hm " * 9000}, result], window=4096)
    assert fitted.messages == [user("Go."), call, result]


def test_many_parallel_results_share_the_room():
    steps = [step("a line of output\n" * 100, f"c{n}") for n in range(25)]
    calls = {"role": "assistant", "tool_calls": [call["tool_calls"][0] for call, _ in steps]}
    assert len(fit([user("Go."), calls, *(result for _, result in steps)], window=4096).messages) == 27


def test_many_results_that_were_just_answered_share_the_room():
    steps = [step(f"Boat {n} is " + "up and well. " * 40, f"c{n}") for n in range(100)]
    calls = {"role": "assistant", "tool_calls": [call["tool_calls"][0] for call, _ in steps]}
    fitted = fit([user("Hail them all."), calls, *(result for _, result in steps), user("And now?")], window=8192)
    assert sum(message["role"] == "tool" for message in fitted.messages) == 100


def test_with_no_recall_a_paste_of_the_last_turn_keeps_a_good_share():
    paste = "\n".join(f"Clause {n} binds the hirer of the dinghy." for n in range(1500))
    fitted = fit([user(paste), assistant("Got it."), user("List the clauses.")], window=8192)
    assert fitted.report["tokens"]["turns"] > 8192 / 4


def test_system_messages_that_differ_in_their_figures_all_outlive_their_turns():
    limits = [f"Refund at most {sum} crowns on plan {plan}." for plan, sum in ((1, 50), (2, 200))]
    early = [message for limit in limits for message in (*small_talk(1), system(limit))]
    prefix = fit([PERSONA, *early, *small_talk(200), user("Ok")], window=2048).messages[0]["content"]
    assert all(limit in prefix for limit in limits)


def test_an_older_reply_of_one_long_line_keeps_its_opening_and_not_only_a_mark():
    chat = [message for n in range(30) for message in (user(f"Day {n}."), assistant("The sea was calm " * 60))]
    replies = [m["content"] for m in fit([*chat, user("Hm.")], window=2048).messages if m["role"] == "assistant"]
    assert any("left out" in reply for reply in replies) and all(reply.startswith("The sea") for reply in replies)


def test_shortened_json_keeps_the_digits_of_its_numbers():
    result = '{"price": 19.90, "far": 1e999, "rest": "%s"}' % ("filler " * 5000)
    assert '"price":19.90,"far":1e999' in fit([user("Price?"), *step(result)], window=2048).messages[-1]["content"]


def test_joined_messages_keep_their_speakers():
    chat = [user("Pizza.") | {"name": "bow"}, user("Soup.") | {"name": "stern"}]
    assert fit(chat, window=4096).messages == [user("bow: Pizza.\n\nstern: Soup.")]


def test_a_late_result_moves_up_to_its_call():
    call, result = step("4 m")
    assert fit([user("Depth?"), call, user("Hurry."), result], window=4096).messages == [
        user("Depth?"),
        call,
        result,
        user("Hurry."),
    ]


def test_a_repaired_ollama_history_suits_the_ollama_client():
    messages = fit([user("Depth?"), {"role": "tool", "tool_name": "sound", "content": "4 m"}], window=4096).messages
    assert ollama.Message.model_validate(messages[1]).tool_calls[0].function.name == "sound"


def test_a_result_of_megabytes_keeps_the_error_and_the_line_that_was_asked_for():
    lines = [f"{n} the pump is running at its usual speed, as it was a minute ago" for n in range(70_000)]
    lines[30_000], lines[40_000] = "ERROR: the seacock is stuck", "the mizzen was checked"
    shown = fit([user("When was the mizzen seen?"), *step("\n".join(lines))], window=4096).messages[-1]["content"]
    assert lines[30_000] in shown and lines[40_000] in shown and "lines left out" in shown
