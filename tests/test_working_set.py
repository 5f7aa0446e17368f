"""What an agent keeps of a run that has outgrown its window."""

import json
import re
from itertools import pairwise

import pytest

from support.chats import PERSONA, assistant, step, system, text_of, tool, user
from windowseat import fit

TOOLS = [tool(name) for name in ("read", "edit", "run")]
TASK = "Customers on the night ferry are billed the day fare. Find out why and mend it, without touching the tests."


def loop(steps, start=0):
    def module(n):
        return "".join(f"def depth_{n}_{k}(tide):\n    level = tide * {k}\n    return level\n\n" for k in range(8))

    return [m for n in range(start, start + steps) for m in step(module(n), f"c{n}", "read", path=f"charts/c{n}.py")]


def sent(messages, window=4096, tools=TOOLS):
    fitted = fit([PERSONA, *messages], window=window, tools=tools)
    assert fitted.report["stages"], "it did not overflow"
    calls = (call["function"]["arguments"] for message in fitted.messages for call in message.get("tool_calls", ()))
    return fitted, "\n".join([text_of(fitted.messages), *calls])


def of_kind(fitted, kind):
    return [entry for entry in fitted.report["working_set"] if entry["kind"] == kind]


@pytest.mark.parametrize(
    "nudges", [["go on"], ["계속해"] * 12, ["yes", "weiter", "You have not finished yet. Carry on."]]
)
def test_the_task_outlasts_nudges(nudges):
    chat = [user(TASK), *loop(20)]
    for n, nudge in enumerate(nudges, 1):
        chat += [assistant("I have paused."), user(nudge), *loop(10, 20 * n)]
    assert TASK in sent(chat)[1]


def test_a_new_task_takes_the_place_of_the_old():
    old, new = "Rewrite the timetable so that it shows each pier. " * 30, "Now add a page for lost luggage. " * 40
    fitted, prompt = sent([user(old), *loop(20), assistant("Done."), user(new), *loop(20, 20)])
    assert new in prompt and old not in prompt and len(of_kind(fitted, "task")) == 1


@pytest.mark.parametrize(
    "written",
    [
        lambda item: {"name": "update_plan", "plan": [{"step": item, "status": "pending"}]},
        lambda item: {"name": "jot", "entries": [{"what": item, "done": False}]},
        lambda item: {"name": "set_todos", "items": [item, "Tidy up"]},
        lambda item: {"name": "scratchpad", "text": f"- [x] Look around\n- [ ] {item}"},
    ],
)
def test_only_the_latest_plan_stays(written):
    first, latest = (
        step("Noted.", "p1", **written("Paint the buoy")),
        step("Noted.", "p2", **written("Splice the warp")),
    )
    _, prompt = sent([user(TASK), *first, *loop(5), *latest, *loop(40, 5)])
    assert "Splice the warp" in prompt and "Paint the buoy" not in prompt


def test_todos_that_are_made_one_by_one_all_stay():
    made = [
        m
        for n, item in enumerate(("Paint the buoy", "Splice the warp"))
        for m in step("Made.", f"t{n}", "TaskCreate", subject=item)
    ]
    _, prompt = sent([user(TASK), *made, *loop(40)])
    assert "Splice the warp" in prompt and "Paint the buoy" in prompt


PATH = "/srv/ferry/a-rather-long-name-for-a-folder/and-another-one-below-it/fares.py"


@pytest.mark.parametrize(
    "call",
    [
        {"name": "Edit", "replace_all": False, "file_path": PATH, "old_string": "1", "new_string": "2"},
        {"name": "files", "command": "create", "path": PATH, "file_text": "x = 1"},
        {"name": "delete_file", "command": None, "path": PATH},
        {"name": "mutate", "target_file": PATH, "edits": [{"oldText": "1", "newText": "2"}]},
        {"name": "exec", "cmd": f"apply_patch <<'END'\n*** Begin Patch\n*** Update File: {PATH}\n-1\n+2\nEND"},
        {"name": "shell", "command": ["bash", "-c", f"sed -i 's/1/2/' {PATH}"]},
        {"name": "shell", "command": f"cat > {PATH} <<END\nx = 1\nEND"},
    ],
)
def test_a_changed_file_is_listed_by_its_whole_path_and_not_in_the_system_message(call):
    refused = step("Error: no such text in the file", "e0", "edit", path="other.py", old="1", new="2")
    fitted, _ = sent([user(TASK), *refused, *step("Done.", "e1", **call), *loop(40)])
    assert [entry["path"] for entry in of_kind(fitted, "changed")] == [PATH]
    assert PATH in fitted.messages[1]["content"] and fitted.messages[0] == PERSONA


FAILED = "\n".join(
    [
        *(f"tests/test_fares.py::test_route_{n} PASSED" for n in range(300)),
        *("    def test_night():", ">       assert fare('night') == 18", "E       assert 12 == 18", ""),
        *(f"captured line {n} of the harbour log" for n in range(300)),
        "=== 1 failed, 300 passed in 2.1s ===",
    ]
)


@pytest.mark.parametrize("later", [0, 30])
def test_a_failure_keeps_its_assertion_and_its_summary(later):
    _, prompt = sent([user(TASK), *loop(10), *step(FAILED, "f", "run", command="pytest"), *loop(later, 10)])
    assert all(line in prompt for line in ("assert fare('night') == 18", "assert 12 == 18", "1 failed, 300 passed"))


@pytest.mark.parametrize("pier", ["bergen", "genoa", "oporto"])
def test_of_many_assertions_the_one_stays_whose_file_the_agent_has_opened(pier):
    piers = "bergen cadiz danzig genoa hull izmir kotor lisbon malmo nantes oporto riga".split()
    failures = {name: f"AssertionError: {n}12 != {n}18 in fares/{name}.py" for n, name in enumerate(piers)}
    output = "".join(f"{line}\n" + "captured line of the harbour log\n" * 40 for line in failures.values())
    opened = step("".join(source_of("python")), "r", "read", path=f"fares/{pier}.py")
    assert failures[pier] in sent([user(TASK), *step(output, "f", "run", command="pytest"), *opened])[1]


def test_a_failure_goes_once_the_same_call_has_gone_well_and_a_files_text_is_none():
    source = "ERROR = 1\n\ndef fail():\n    raise Exception('error: failed')\n    return 0\n"
    runs = [*step(FAILED, "f", "run", command="pytest"), *step("301 passed", "g", "run", command="pytest")]
    fitted, prompt = sent([user(TASK), *runs, *step(source, "r", "read", path="errors.py"), *loop(30)])
    assert not of_kind(fitted, "failure") and "errors.py) gave" not in prompt


@pytest.mark.parametrize("path", ["/srv/show_error.py", "src/failed/invalid.ts"])
def test_a_files_name_tells_of_no_failure(path):
    made = step(f"File created at: {path}", "w", "edit", path=path, content="one\ntwo")
    fitted, prompt = sent([user(TASK), *made, *loop(30)])
    assert not of_kind(fitted, "failure") and re.search(f"files changed: .*{path}", prompt)


def test_the_notes_list_the_names_that_came_up_lately_and_are_out_of_sight():
    _, prompt = sent([user(TASK), *loop(40)])
    listed = re.findall(r"depth_(\d+)_(\d+)", re.search("- mentioned: .*", prompt)[0])
    assert listed and all(int(n) > 20 and f"def depth_{n}_{k}(" not in prompt for n, k in listed)


LAYOUTS = {
    "python": "def {name}(deck):\n    cars = count(deck)\n\n    return cars * {n}\n\n\n",
    "methods": "    def {name}(self):\n        cars = self.count()\n        return cars * {n}\n\n",
    "go": "func {name}(deck Deck) int {{\n\tcars := count(deck)\n\treturn cars * {n}\n}}\n\n",
    "no blank lines": "function {name}(deck) {{\n  const cars = count(deck);\n  return cars * {n};\n}}\n",
}


def source_of(layout, functions=300):
    return [LAYOUTS[layout].format(name="night_fare" if n == 170 else f"rule_{n}", n=n) for n in range(functions)]


@pytest.mark.parametrize("numbered", [False, True])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_source_is_cut_in_whole_functions_and_the_marks_account_for_every_line(layout, numbered):
    lines = "".join(source_of(layout)).rstrip().splitlines()
    first = 41 if numbered else 1
    lines = [f"{n:6}\t{line}" if numbered else line for n, line in enumerate(lines, first)]
    fitted, _ = sent([user(TASK), *step("\n".join(lines), "r", "read", path="fares")])
    rebuilt, shown = [], fitted.messages[-1]["content"].splitlines()
    for line in shown:
        gap = re.fullmatch(r"\[lines (\d+)-(\d+) left out.*; call again.*]", line)
        rebuilt += lines[int(gap[1]) - first : int(gap[2]) - first + 1] if gap else [line]
    assert rebuilt == lines
    headings, returns = (
        sum(word in line for line in shown if line in lines)
        for word in ("(deck" if layout != "methods" else "(self)", "return")
    )
    assert any("cars * 170" in line for line in shown) and headings in (returns, 2 * returns)


def test_the_file_in_play_outlasts_later_steps_but_not_its_edited_lines_or_an_older_view():
    source = "".join(source_of("python", 200))
    older = step(source.replace("cars", "lorries"), "r0", "read", path="fares.py")
    edit = step("Done.", "e", "edit", path="fares.py", old="    return cars * 170", new="    return cars * 171")
    runs = [m for n in range(25) for m in step("calm sea\n" * 80, f"w{n}", "run", command=f"lint fares.py --rule {n}")]
    _, prompt = sent([user(TASK), *older, *step(source, "r1", "read", path="fares.py"), *edit, *runs])
    assert re.search(r"def night_fare\(deck\):\n    cars = count\(deck\)\n\n\[lines 1024-1024 edited since", prompt)
    assert "lorries" not in prompt


@pytest.mark.parametrize("offset", [40, "40", "40-80"])
def test_a_reading_of_some_lines_leaves_the_earlier_view_of_its_file(offset):
    whole = step("def night_fare(deck):\n    return lorries * 9\n", "r0", "read", path="fares.py")
    part = step("def day_fare(deck):\n    return 4\n", "r1", "read", path="fares.py", offset=offset)
    runs = [m for n in range(25) for m in step("calm sea\n" * 80, f"w{n}", "run", command=f"lint fares.py --rule {n}")]
    assert "lorries * 9" in sent([user(TASK), *whole, *part, *runs])[1]


def test_a_mark_gives_the_results_id_where_a_tool_can_fetch_it():
    chat = [user(TASK), *step("".join(source_of("go")), "r", "read", path="fares.go")]
    assert re.search(r"read_result has all, as [0-9a-f]{12}]", sent(chat, tools=[tool("mcp__seat__read_result")])[1])


def as_text(steps):
    """The requests of an agent that has no tools, and so brings files and output as the user's messages."""
    example = "demo.py\n```\n<<<<<<< SEARCH\na\n=======\nb\n>>>>>>> REPLACE\n```"
    chat = [user("Rename a to b."), assistant(example), user(TASK), assistant("Please run the tests.")]
    for n in range(steps):
        edit = f"ferry/deck_{n}.py\n```\n<<<<<<< SEARCH\nx = 1\n=======\nx = 2\n>>>>>>> REPLACE\n```"
        chat += [user(f"The command gave this output:\n{FAILED[-1500:]} ({n})"), assistant(edit)]
        chat += [user(f"Your change is committed as {n:07x}."), assistant("Good.")]
    files = f"These are the files as they are now:\n\nfares.py\n```\n{''.join(source_of('python'))}```"
    return [*chat, user(files), assistant("I see them."), user("Look at rule_250 too.")]


def test_an_agent_without_tools_keeps_its_task_its_changes_and_whole_functions():
    fitted, prompt = sent(as_text(12), tools=None)
    assert TASK in prompt and len(of_kind(fitted, "changed")) == 12
    assert all(source_of("python")[n] in prompt for n in (170, 250))


@pytest.mark.parametrize("shift", range(0, 60, 6))
def test_a_long_file_that_raises_errors_is_no_failure_and_no_task(shift):
    code = "".join(f"def rule_{n}(fare):\n    raise ValueError(fare * {n})\n\n" for n in range(500))
    files = f"These are the files as they are now:\n\nfares.py\n```\n{code}{'#' * shift}\n```"
    assert TASK in sent([*as_text(3)[:-3], user(files), assistant("I see them."), user("Go on.")], tools=None)[1]


def test_a_file_that_the_user_gave_is_cut_anew_for_a_function_that_was_left_out(proxy, prompter):
    chat = [PERSONA, user(f"fares.py\n```\n{''.join(source_of('python'))}```"), assistant("I see it.")]
    for n in (40, 290):
        proxy.chat(chat := [*chat, user(f"Double the rate in rule_{n}.")])
        assert source_of("python")[n] in text_of(prompter.chats[-1]["messages"])
        chat.append(assistant("Done."))


@pytest.mark.parametrize("door", ["proxy", "fit"])
def test_between_cuts_the_prompt_only_grows(door, proxy, prompter):
    chat, prompts = [PERSONA, user(TASK), system("Work in small steps.")], []
    for n in range(40):
        chat += step(f"pier {n} is clear\n" * 12, f"c{n}", "run", command=f"sound {n}")
        if door == "proxy":
            proxy.chat(chat, tools=TOOLS, options={"num_ctx": 4096})
        prompts.append(
            prompter.chats[-1]["messages"] if door == "proxy" else fit(chat, window=4096, tools=TOOLS).messages
        )
        assert prompts[-1][1]["content"].startswith(f"{TASK}\n\nWork in small steps.")
    texts = [json.dumps(prompt)[:-1] for prompt in prompts]
    cuts = sum(not after.startswith(before) for before, after in pairwise(texts))
    assert 1 <= cuts <= 7


def test_a_run_that_went_well_keeps_its_summary_though_every_line_shares_words_with_the_task():
    names = [f"fare_{deck}_{hour}" for deck in ("upper", "lower", "car") for hour in range(60)]
    output = "".join(f"check_{name} (suite.{name}) ... ok\n" for name in names) + "\nRan 180 checks\n\nOK\n"
    task = user(f"Mend {', '.join(names[::3])}.")
    assert "Ran 180 checks\n" in (prompt := sent([task, *loop(20), *step(output, "t", "run", command="check")])[1])
    assert "\nOK\n" in prompt
