"""The reference system: plain enums and plain SQL on psycopg.

Every function takes an autocommit connection and opens the transactions that it needs. One that is refused records
why and returns False. Locks are taken in one order: workspace, connection, item, children.
"""
