"""`windowseat stats` and its route."""

import json

from support.chats import assistant, small_talk, user
from support.command import run
from support.processes import eventually
from support.proxy import running_proxy

LONG = [user("Never mention the ZEBRA."), assistant("Aye."), *small_talk(90), user("Hm.")]


def test_what_was_saved_and_what_went_wrong_adds_up_across_a_restart_and_holds_no_text(prompter, tmp_path):
    with running_proxy(tmp_path, prompter.url, window=2048, warm_up=False) as proxy:
        chats = [LONG, [*LONG, assistant("Aye."), user("Well?")]]
        reports = [proxy.report(proxy.chat(chat, "/u/zebedee"), "/u/zebedee") for chat in chats]
    with running_proxy(tmp_path, prompter.url, window=2048) as proxy:
        prompter.first = [[{"error": "the ZEBRA fell over"}]]
        proxy.chat([user("Doomed")], "/u/zebedee")
        proxy.chat([user("barnacle " * 3000)], tools=[{"type": "function", "function": {"name": "read"}}])
        proxy.chat([user("Hello")], "/u/zebedee", {"X-Windowseat-Temporary": "1"})
        served = proxy.http.get("/windowseat/stats").json()
        eventually(lambda: json.loads(run("stats", "--json", "--data-dir", proxy.data)[1]) == served)

    total, first, second = served["total"], *(report["tokens"] for report in reports)
    assert sum(day["requests"] for day in served["days"]) == total["requests"] == 4
    assert (total["states"], total["too_long"]) == ({"done": 2, "failed": 1, "refused": 1}, 2)
    assert total["errors"] == {"context_length_exceeded": 1, "upstream_error": 1}
    assert all(total["tokens"][part] == first[part] + second[part] for part in ("original", "prompt"))
    assert 0.9 * second["prompt"] < total["tokens"]["cached"] < second["prompt"]
    assert b"zeb" not in (proxy.data / "stats.sqlite").read_bytes().lower()
    status, out, _ = run("stats", "--data-dir", proxy.data)
    assert status == 0 and "and were fitted: 2" in out and "Requests failed: 1" in out and "upstream_error 1" in out


def test_a_proxy_that_has_had_no_user_counts_in_ram_alone(prompter, tmp_path):
    with running_proxy(tmp_path, prompter.url, window=2048) as proxy:
        proxy.chat([user("Hello")])
        assert proxy.http.get("/windowseat/stats").json()["total"]["answered"] == 1
    assert not proxy.data.exists()
    status, _, err = run("stats", "--data-dir", proxy.data)
    assert status == 2 and "no folder" in err


def test_only_an_admin_reads_them_and_a_damaged_file_fails_no_chat(prompter, start_proxy, data):
    keys = {role: run("keys", "create", "ana", "--role", role, "--data-dir", data)[1] for role in ("user", "admin")}
    headers = {role: {"x-api-key": key.strip()} for role, key in keys.items()}
    (data / "stats.sqlite").write_bytes(b"no database" * 99)
    proxy = start_proxy(prompter.url, window=2048, data_dir=data)
    assert proxy.chat([user("Hello")], headers=headers["user"]).is_success
    assert proxy.http.get("/windowseat/stats", headers=headers["user"]).status_code == 403
    assert "Deleting the file" in proxy.http.get("/windowseat/stats", headers=headers["admin"]).text
    (data / "stats.sqlite").unlink()
    assert proxy.http.get("/windowseat/stats", headers=headers["admin"]).json()["total"]["answered"] == 1
