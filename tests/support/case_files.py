"""Files for the readers, and the readers run on them as `gate` runs them."""

import csv
import io
import zipfile
from dataclasses import replace

import openpyxl
import pytest

from gate.cases.discovery import read_cases
from gate.cases.source import ReadContext
from gate.core.errors import InputError


def read(folder, content, name="cases.csv"):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_cases(ReadContext(folder, folder, files=[path])).require()


def refusal(folder, content, name="cases.csv"):
    with pytest.raises(InputError) as caught:
        read(folder, content, name)
    return str(caught.value)


def meaning(cases):
    """The cases without where they came from."""
    return [replace(case, id="", file="", line=0, format="", suite="", depends_on=()) for case in cases]


def checks(case):
    return [(turn, check.kind, check.value) for turn, check in case.all_checks()]


def judged(reference):
    return {"reference": reference, "threshold": None}


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


def as_xlsx(sheets, edit=lambda sheet: None):
    """`sheets` are rows, or rows by sheet name. `edit` gets the last sheet."""
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in (sheets if isinstance(sheets, dict) else {"Tests": sheets}).items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append([None if value == "" else value for value in row])
    edit(sheet)
    data = io.BytesIO()
    book.save(data)
    return data.getvalue()


def with_part(workbook, name, change):
    """The workbook with one of its parts changed. `change` takes its bytes, and gives bytes or pieces of them."""
    data = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(workbook)) as old,
        zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as new,
    ):
        for part in old.namelist():
            content = change(old.read(part)) if part.endswith(name) else old.read(part)
            with new.open(part, "w") as member:
                member.writelines([content] if isinstance(content, bytes) else content)
    return data.getvalue()
