"""Files that would exhaust a careless reader are refused, with the limit named, under a cap on memory."""

import resource
import struct

from tests.support.case_files import as_xlsx, with_part

SMALL = as_xlsx([["input", "expected"], ["hello", "there"]])
END = b"</sheetData>"


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))


def with_rows(rows):
    return with_part(SMALL, "sheet1.xml", lambda xml: xml.replace(END, rows + END))


def test_hostile_files_are_refused(project):
    bomb = with_part(SMALL, "sheet1.xml", lambda xml: [xml, *[b" " * 1_000_000] * 110])
    entry = bomb.rindex(b"xl/worksheets/sheet1.xml") - 46
    long_text = b'<row r="3"><c r="A3" t="inlineStr"><is><t>' + b"a" * 1_000_000 + b"</t></is></c></row>"
    merged = long_text + b"<row><c r='B9'><v>1</v></c></row>" * 200 + END + b'<mergeCell ref="A3:A1048576"/>'
    files = {
        "bomb.xlsx": (bomb, "limit of 100 MB once unpacked"),
        "liar.xlsx": (bomb[: entry + 24] + struct.pack("<I", 500) + bomb[entry + 28 :], "is damaged"),
        "sparse.xlsx": (
            with_rows(b'<row r="1048576"><c r="XFD1048576"><v>1</v></c></row>'),
            "limit of 100,000,000 cells",
        ),
        "tags.xlsx": (with_rows(b"<row>" + b"<c/>" * 7_000_000 + b"</row>"), "separators or tags"),
        "deep.xlsx": (with_rows(b"<a>" * 100 + b"</a>" * 100), "limit of 64 levels"),
        "merged.xlsx": (with_part(SMALL, "sheet1.xml", lambda xml: xml.replace(END, merged)), "100 MB of text"),
        "entities.xlsx": (
            with_part(SMALL, "sheet1.xml", lambda xml: b'<!DOCTYPE a [<!ENTITY b "c">]>' + xml),
            "damaged",
        ),
        "large.csv": (b"input,expected\n" + b"a" * 20_000_000, "limit of 20 MB"),
        "commas.csv": (b"input,expected\n" + b"," * 13_000_000, "separators or tags"),
        "wide.csv": (b"input,expected\n" + b"a," * 1_100_000, "limit of 1,000,000 cells"),
        "long.csv": (b"input,expected\n" + b"a,b\n" * 200_001, "limit of 200,000 cases"),
        "deep.jsonl": (b'{"question": "a"}\n{"question": ' + b"[" * 100 + b"]" * 100 + b"}", "limit of 64"),
    }
    project.write({name: content for name, (content, _) in files.items()})
    result = project.gate("list", ".", preexec_fn=capped)
    assert result.code == 2, result
    for name, (_, limit) in files.items():
        assert any(name in line and limit in line for line in result.stderr.splitlines()), (name, result)


def test_a_declared_size_and_far_empty_cells_cost_nothing(project):
    far = b'<row r="1048576"><c r="XFD1048576" s="0"/></row>' + END + b'<mergeCell ref="C1:XFD1048576"/>'
    data = with_part(SMALL, "sheet1.xml", lambda xml: xml.replace(b"A1:B2", b"A1:XFD1048576").replace(END, far))
    assert [case["name"] for case in project.write({"a.xlsx": data}).listed("a.xlsx", preexec_fn=capped)] == ["hello"]
