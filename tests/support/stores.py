"""A store on either database, as tests look into it and get in its way."""

from contextlib import contextmanager

from sqlalchemy import NullPool, create_engine, inspect

from support.chats import on_disk


class Backing:
    def __init__(self, folder, url=None):
        self.folder, self.url = folder, url
        self.settings = {"data_dir": folder} | ({"database": url} if url else {})
        self.flags = ["--database", url] if url else ["--data-dir", folder]
        address = url.replace("://", "+psycopg://") if url else f"sqlite:///{folder / 'memory.sqlite'}"
        self.engine = create_engine(address, poolclass=NullPool)

    def sql(self, statement):
        with self.engine.begin() as connection:
            result = connection.exec_driver_sql(statement)
            return result.all() if result.returns_rows else None

    def contents(self):
        """Every byte of SQLite's files, or every row of PostgreSQL's tables."""
        if not self.url:
            return on_disk(self.folder)
        return str([self.sql(f"SELECT * FROM {table}") for table in inspect(self.engine).get_table_names()]).encode()

    @contextmanager
    def locked(self):
        with self.engine.connect() as connection:
            connection.exec_driver_sql("SELECT * FROM scopes FOR UPDATE" if self.url else "BEGIN IMMEDIATE")
            yield
