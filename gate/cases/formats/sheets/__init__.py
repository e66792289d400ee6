"""Reads cases from CSV, TSV and XLSX files."""
