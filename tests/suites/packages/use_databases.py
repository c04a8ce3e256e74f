# /// script
# dependencies = ["duckdb", "polars", "psycopg[binary]", "sqlalchemy", "alembic"]
# ///
import contextlib
import io
import os

import alembic.command
import alembic.config
import duckdb
import polars
import psycopg
import sqlalchemy

print(duckdb.sql("select sum(range) from range(100)").fetchall())
print(polars.DataFrame({"a": [1, 1, 2], "b": [3, 4, 5]}).group_by("a").sum().sort("a").rows())
print(psycopg.pq.__impl__, psycopg.conninfo.conninfo_to_dict("postgresql://user@/shop"))
try:
    psycopg.connect(host=os.getcwd())
except psycopg.OperationalError as error:
    print(type(error).__name__)
print(sqlalchemy.create_engine("sqlite://").connect().scalar(sqlalchemy.text("select 7")))
# It names each file by its absolute path, in the order of a directory's listing.
with contextlib.redirect_stdout(io.StringIO()):
    alembic.command.init(alembic.config.Config("alembic.ini"), "m")
print(sorted(os.listdir("m")))
