"""Databases: a server, a SQLite or DuckDB file, a workbook or a folder of tables."""
