"""A lease keeps two processes from doing one job, and must not keep its own holder from it."""

from support.chats import user
from support.person import ENCODER
from support.processes import eventually
from support.real_ollama import MODEL
from support.stores import Backing


def test_a_lease_that_a_store_fault_left_behind_is_taken_back(open_seat, data):
    seat, store = open_seat(embedder=ENCODER), Backing(data)
    seat.memory("ana").pin("The store exists.")
    store.sql("CREATE TRIGGER stuck BEFORE DELETE ON leases BEGIN SELECT RAISE(FAIL, 'disk full'); END")
    seat.chat(MODEL, [user("Hm.")], user="ana")
    eventually(lambda: store.sql("SELECT count(*) FROM vectors") == [(2,)], 120)
    seat.memory("ana").pins()  # which waits in the scope's queue, behind the release
    assert store.sql("UPDATE leases SET until = until + 1e6 RETURNING 1") == [(1,)]  # so that it cannot just lapse

    store.sql("DROP TRIGGER stuck")
    seat.chat(MODEL, [user("Well.")], user="ana")
    eventually(lambda: store.sql("SELECT (SELECT count(*) FROM vectors), count(*) FROM leases") == [(4, 0)])
