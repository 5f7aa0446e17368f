"""Who gets in."""

import json

import pytest

from support.chats import on_disk, user
from support.command import run
from support.processes import free_port
from support.proxy import running_proxy
from support.real_ollama import MODEL
from windowseat.store import Store
from windowseat.store.keys import create_key

ROLES = {"ana": "user", "bo": "user", "webui": "front-end", "root": "admin"}


@pytest.fixture(scope="module")
def keyed(_prompter, tmp_path_factory):
    folder = tmp_path_factory.mktemp("keyed")
    secrets = {name: create_key(Store(folder / "data" / "memory.sqlite"), name, role) for name, role in ROLES.items()}
    settings = {"allowed_hosts": "seat.example, *.ts.net", "allowed_origins": "https://chat.example"}
    with running_proxy(folder, _prompter.url, window=2048, **settings) as proxy:
        proxy.key = {name: {"Authorization": f"Bearer {secret}"} for name, secret in secrets.items()}
        yield proxy


def test_keys_are_made_listed_and_revoked_beside_a_running_proxy(prompter, start_proxy, store):
    proxy = start_proxy(prompter.url, window=2048, **store.settings)
    assert proxy.chat([user("Hi")]).is_success
    secret = run("keys", "create", "ana", *store.flags)[1].strip()
    assert proxy.chat([user("Hi")]).status_code == 401
    assert proxy.chat([user("Hi")], headers={"x-api-key": secret}).is_success
    (key,) = json.loads(run("keys", "list", "--json", *store.flags)[1])
    assert (key["name"], key["role"]) == ("ana", "user") and secret[-64:].encode() not in store.contents()
    assert run("keys", "revoke", key["id"], *store.flags)[0] == 0
    assert [proxy.chat([user("Hi")], headers=given).status_code for given in ({"x-api-key": secret}, {})] == [401, 401]
    assert secret not in str(prompter.headers) + proxy.log.read_text("utf-8")


def test_a_key_decides_the_user_and_a_front_end_may_name_one(keyed, prompter):
    keyed.chat([user("I live in Busan.")], headers=keyed.key["ana"])
    for name, base, header, status, knows in [
        ("ana", "", "", 200, True),
        ("ana", "/u/ana", "", 200, True),
        ("bo", "", "", 200, False),
        ("bo", "/u/ana", "", 403, False),
        ("bo", "", "ana", 403, False),
        ("root", "/u/ana", "", 403, False),
        ("webui", "", "ana", 200, True),
        ("webui", "", "", 200, False),
    ]:
        prompter.reset()
        headers = keyed.key[name] | {"X-Windowseat-User": header}
        assert keyed.chat([user("Hello")], base, headers).status_code == status
        assert ("Busan" in str(prompter.chats)) == knows
        for route in ("memory", "inspector/requests"):
            assert ("Busan" in keyed.http.get(f"{base}/windowseat/{route}", headers=headers).text) == knows


@pytest.mark.parametrize(
    "route",
    [
        "POST /api/pull",
        "DELETE /api/delete",
        "POST /u/ana/api/create",
        "POST //api/pull/",
        "GET /windowseat/metrics",
    ],
)
def test_only_an_admin_manages(keyed, route):
    statuses = [keyed.http.request(*route.split(), headers=keyed.key[name]).status_code for name in ROLES]
    assert statuses[:3] == [403] * 3 and statuses[3] not in (401, 403)


def test_what_needs_a_key_and_what_does_not(keyed, prompter):
    for route in ("/", "/api/tags", "/api/ps", "/v1/models", "/windowseat/memory", "/windowseat/inspector/requests"):
        assert [keyed.http.get(route, headers=given).status_code for given in ({}, keyed.key["ana"])] == [401, 200]
    for route in ("/windowseat/health", "/windowseat/", "/u/ana/windowseat/page/app.js"):
        assert keyed.http.get(route).is_success
    assert keyed.http.post("/api/show", json={"model": MODEL}, headers=keyed.key["ana"]).is_success
    assert "ws-" not in str(prompter.headers) and b"ws-" not in on_disk(keyed.data)


@pytest.mark.parametrize(
    ("headers", "chat", "memory"),
    [
        ({"Host": "example.com"}, 403, 403),
        ({"Host": "localhost.example.com"}, 403, 403),
        ({"Host": "box.ts.net:11435"}, 200, 200),
        ({"Host": "seat.example", "Origin": "https://seat.example"}, 200, 200),
        ({"Origin": "https://example.com"}, 403, 403),
        ({"Origin": "null"}, 403, 403),
        ({"Origin": "http://localhost:3000"}, 200, 403),
        ({"Origin": "https://chat.example"}, 200, 200),
        ({"Sec-Fetch-Site": "cross-site"}, 200, 403),
    ],
)
def test_web_pages_from_elsewhere_are_kept_out(keyed, prompter, headers, chat, memory):
    response = keyed.chat([user("Hi")], headers=headers | keyed.key["bo"])
    assert response.status_code == chat
    assert ("access-control-allow-origin" in response.headers) == ("Origin" in headers and chat == 200)
    assert keyed.http.get("/windowseat/memory", headers=headers | keyed.key["bo"]).status_code == memory
    report = f"/windowseat/reports/{response.headers.get('X-Windowseat-Report')}"
    assert keyed.http.get(report, headers=headers | keyed.key["bo"]).status_code == memory


def test_a_browsers_preflight_needs_no_key(keyed):
    headers = {"Origin": "http://localhost:3000", "Access-Control-Request-Method": "POST"}
    assert keyed.http.options(
        "/api/chat", headers=headers | {"Access-Control-Request-Headers": "authorization"}
    ).is_success


def test_beyond_loopback_it_needs_keys_or_plain_words(data):
    """The address is reserved for documentation, so nothing is ever opened to the network."""
    serve = ["serve", "--host", "192.0.2.1", "--port", free_port(), "--data-dir", data]
    status, _, err = run(*serve)
    assert status == 2 and "keys create" in err and "--allow-anyone" in err
    assert "Cannot listen" in run(*serve, "--allow-anyone")[2]
    run("keys", "create", "ana", "--data-dir", data)
    assert "Cannot listen" in run(*serve)[2]


def test_metrics_and_logs_hold_no_text_or_name(keyed, prompter):
    keyed.chat([user("A periwinkle secret.")], "/u/ana/a/periwinkle", keyed.key["ana"])
    keyed.chat([{"role": "periwinkle"}], headers=keyed.key["ana"])
    keyed.http.get("/periwinkle", headers=keyed.key["ana"])
    metrics = keyed.http.get("/windowseat/metrics", headers=keyed.key["root"]).text
    assert 'windowseat_requests_total{route="/api/chat",status="400"} 1.0' in metrics
    assert "periwinkle" not in metrics + keyed.log.read_text("utf-8")


def test_a_store_that_hides_its_keys_lets_nobody_in_from_afar(prompter, start_proxy, data):
    data.mkdir()
    (data / "memory.sqlite").write_text("Not a database. " * 99)
    assert start_proxy(prompter.url, data_dir=data, allowed_hosts="seat.example").chat([user("Hi")]).status_code == 503


def test_a_front_end_that_names_nobody_is_not_the_default_user(prompter, start_proxy, data):
    key = {"x-api-key": create_key(Store(data / "memory.sqlite"), "webui", "front-end")}
    proxy = start_proxy(prompter.url, data_dir=data, user="me", user_from_body=True)
    refusal = proxy.chat([user("Hi")], headers=key)
    assert refusal.status_code == 403 and "X-Windowseat-User" in refusal.text
    assert proxy.chat([user("I live in Busan.")], headers=key, user="ana").is_success
    assert "Busan" in proxy.http.get("/u/ana/windowseat/memory", headers=key).text
