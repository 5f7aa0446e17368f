"""A lease keeps two processes from doing one job, and must not keep its own holder from it."""

from support.chats import small_talk, user
from support.processes import eventually
from support.real_ollama import MODEL
from support.stores import Backing

CHAT = [*small_talk(3), user("Hm.")]


def test_a_lease_that_a_store_fault_left_behind_is_taken_back(open_seat, prompter, data, caplog):
    seat, store = open_seat(writer="chat"), Backing(data)
    seat.memory("ana").pin("The store exists.")
    store.sql("CREATE TRIGGER stuck BEFORE DELETE ON leases BEGIN SELECT RAISE(FAIL, 'disk full'); END")
    prompter.writer_script = [{"error": "out of memory"}]
    seat.chat(MODEL, CHAT, user="ana")
    eventually(lambda: "The writer model failed" in caplog.text)
    seat.memory("ana").pins()  # which waits in the scope's queue, behind the release
    assert store.sql("UPDATE leases SET until = until + 1e6 RETURNING 1") == [(1,)]  # so that it cannot just lapse

    store.sql("DROP TRIGGER stuck")
    prompter.writer_script = ['{"notes": []}']
    seat.chat(MODEL, CHAT, user="ana")
    eventually(lambda: store.sql("SELECT (SELECT count(*) FROM written), count(*) FROM leases") == [(1, 0)])
