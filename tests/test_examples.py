import os
import subprocess
import sys
from pathlib import Path

from support.real_ollama import MODEL


def example(name, prompter, folder, *argv, stdin=""):
    env = {"OLLAMA_HOST": prompter.url, "WINDOWSEAT_UPSTREAM": prompter.url, "WINDOWSEAT_DATA_DIR": str(folder)}
    argv = [sys.executable, Path(__file__).parent.parent / "examples" / name, MODEL, *argv]
    done = subprocess.run(argv, input=stdin, env=os.environ | env | {"CLOUD_KEY": "k"}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def call(name, **arguments):
    return {"message": {"role": "assistant", "tool_calls": [{"function": {"name": name, "arguments": arguments}}]}}


def test_the_assistant_uses_a_tool_and_remembers_in_its_next_run(prompter, tmp_path):
    prompter.first = [[call("add_to_list", item="oats")]]
    example("assistant.py", prompter, tmp_path, stdin="I'm vegan. Put oats on the list.\n")
    assert "The list holds: oats." in prompter.prompt
    assert "I'm vegan." in example("assistant.py", prompter, tmp_path, stdin="Hello\n") and "vegan" in prompter.prompt


def test_only_the_character_who_was_told_knows(prompter, stand_in, tmp_path):
    cloud = stand_in()
    assert "smuggler, with 0 passages" in example("cast.py", prompter, tmp_path, cloud.url, "big")
    assert "north pier" in prompter.prompt and "north pier" not in cloud.prompt


def test_the_agent_still_has_an_early_error_after_many_windows_of_reading(prompter, tmp_path):
    prompter.first = [[call("read_log", page=page)] for page in range(1, 31)]
    *_, last_step, answer = example("agent_loop.py", prompter, tmp_path).splitlines()
    assert int(last_step.split()[0]) > 4 * 4096 and answer == "Aye." and "VLV-2291" in prompter.prompt
