"""A test cannot cut the power, so these ask each database whether a commit waits for the disk."""

import sqlite3

from support.chats import say
from support.stores import Backing

FULL = 2


def test_sqlite_waits_for_the_disk_with_an_exchange_and_a_forgetting(open_seat, monkeypatch):
    commits, connect = [], sqlite3.connect

    class Watched(sqlite3.Connection):
        def commit(self):
            if self.execute("SELECT 1 FROM sqlite_master WHERE name = 'items'").fetchall():
                (items,), (mode,) = (
                    self.execute(q).fetchone() for q in ("SELECT count(*) FROM items", "PRAGMA synchronous")
                )
                commits.append((items, mode))
            super().commit()

    monkeypatch.setattr(sqlite3, "connect", lambda *given, **named: connect(*given, **named, factory=Watched))
    seat = open_seat()
    say(seat, "I live in Busan.")
    assert next(mode for items, mode in commits if items) == FULL
    commits.clear()
    seat.memory("ana").forget(seat.memory("ana").facts()[0]["id"])
    assert next(mode for items, mode in commits if not items) == FULL


def test_postgresql_waits_for_the_disk_even_where_it_is_tuned_not_to(open_seat, postgres, data):
    store = Backing(data, postgres.new_database())
    with open_seat(**store.settings) as seat:
        say(seat, "Hello")
    [(name,)] = store.sql("SELECT current_database()")
    store.sql(f'ALTER DATABASE "{name}" SET synchronous_commit = off')
    store.sql("ALTER TABLE messages ADD COLUMN waits text DEFAULT current_setting('synchronous_commit')")
    say(open_seat(**store.settings), "I live in Busan.")
    assert store.sql("SELECT waits FROM messages WHERE text = 'I live in Busan.'") == [("on",)]
