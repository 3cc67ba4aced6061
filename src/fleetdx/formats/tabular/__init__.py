"""Rows and cells from CSV, workbooks, Parquet, JSON and frames."""
