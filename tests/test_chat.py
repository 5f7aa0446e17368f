"""`windowseat chat`, at a terminal and from a pipe."""

import os
import re
import signal
import sys
from functools import partial

import pytest

from support.chats import assistant
from support.command import run
from support.processes import WINDOWSEAT
from support.prompter import HANG
from support.real_ollama import MODEL


@pytest.fixture
def flags(prompter, data):
    return ["chat", MODEL, "--upstream", prompter.url, "--window", "4096", "--data-dir", str(data)]


@pytest.mark.skipif(sys.platform == "win32", reason="It needs a pseudo-terminal.")
def test_at_a_terminal_ctrl_c_stops_a_reply_and_keeps_the_chat(flags, prompter):
    import pexpect

    def type_in(keys):
        chat.expect(r"\x1b\[\?2004h")  # the editor has the terminal
        chat.send(keys)

    prompter.first = [["Once upon", HANG]]
    env = os.environ | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
    heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a shell's background job ignores it
    with pexpect.spawn(WINDOWSEAT, flags, env=env, encoding="utf-8", timeout=60, preexec_fn=heed_ctrl_c) as chat:
        type_in("a story.\x01Tell \r")
        chat.expect("Once upon")
        chat.sendintr()
        chat.expect("Stopped")
        assert prompter.hung_up.wait(20)
        type_in("Go on.\r")
        chat.expect(r"\d+/4096 tokens")
        type_in("\x04")
        chat.expect(pexpect.EOF)
    assert chat.exitstatus == 0
    assert [m["content"] for m in prompter.chats[-1]["messages"]] == ["Tell a story.", "Once upon", "Go on."]


def test_the_commands(flags, prompter):
    prompter.script = ["\x1b[2JAye."]
    lines = "I live in Busan.\n/pin The gate code is 4471.\n/new\nHello\n/report\n/facts\n"
    status, out, err = run(*flags, "--user", "ana", stdin=lines.encode())
    assert status == 0 and "\x1b" not in out and "/4096 tokens" in err
    assert "4471" in prompter.prompt and assistant("\x1b[2JAye.") not in prompter.chats[-1]["messages"]
    fact = re.search(r"(\w{12}) +[\d-]{10} +I live in Busan", out)[1]
    run(*flags, "--user", "ana", stdin=f"/forget {fact}\nWhere do I live?\n".encode())
    assert "Busan" not in prompter.prompt and "4471" in prompter.prompt
    run(*flags, "--user", "ana", "--agent", "mira", stdin=b"Hello\n")
    assert prompter.prompt == "Hello"


@pytest.mark.parametrize(("line", "cause"), [("/facts", "--user NAME"), ("/dance", "no command /dance")])
def test_a_mistake_is_named(flags, line, cause):
    status, _, err = run(*flags, stdin=line.encode())
    assert status == 2 and cause in err
