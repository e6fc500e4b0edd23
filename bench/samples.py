"""Documents and images of a given size or shape, written by hand so that they can be absurd."""

import io
import struct
import zipfile
import zlib
from collections.abc import Iterable, Mapping, Sequence

OFFICE = "http://schemas.openxmlformats.org"
RELATIONS = f"{OFFICE}/officeDocument/2006/relationships"


def relations(kind: str, *targets: str) -> str:
    """Their ids are `r0` and up."""
    links = (
        f'<Relationship Id="r{number}" Type="{RELATIONS}/{kind}" Target="{target}"/>'
        for number, target in enumerate(targets)
    )
    return f"<Relationships>{''.join(links)}</Relationships>"


def package(parts: Mapping[str, str]) -> bytes:
    """The first part is the main one."""
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as file:
        file.writestr("_rels/.rels", relations("officeDocument", next(iter(parts))))
        for name, text in parts.items():
            file.writestr(name, text)
    return archive.getvalue()


def paragraph(text: str) -> str:
    return f"<p><r><t>{text}</t></r></p>"


def docx(body: str, links: Sequence[str] = (), padded_to: int = 0) -> bytes:
    spaces = f'xmlns="{OFFICE}/wordprocessingml/2006/main" xmlns:r="{RELATIONS}"'
    text = f"<document {spaces}><body>{body}</body></document>".ljust(padded_to)
    listed = relations("hyperlink", *links)
    return package({"word/document.xml": text, "word/_rels/document.xml.rels": listed})


def xlsx(rows: Iterable[tuple[int, Iterable[int]]]) -> bytes:
    """Each row's number, and the columns in it that hold one. Both count from 1."""

    def letters(column: int) -> str:
        return letters((column - 1) // 26) + chr(65 + (column - 1) % 26) if column else ""

    def cells(row: int, columns: Iterable[int]) -> str:
        return "".join(f'<c r="{letters(at)}{row}"><v>{row}.5</v></c>' for at in columns)

    data = "".join(f'<row r="{row}">{cells(row, columns)}</row>' for row, columns in rows)
    sheets = '<sheets><sheet name="One" sheetId="1" r:id="r0"/></sheets>'
    return package(
        {
            "xl/workbook.xml": f'<workbook xmlns:r="{RELATIONS}">{sheets}</workbook>',
            "xl/_rels/workbook.xml.rels": relations("worksheet", "worksheets/one.xml"),
            "xl/worksheets/one.xml": f"<worksheet><sheetData>{data}</sheetData></worksheet>",
        }
    )


def pdf(pages: int, resources: str = "", drawing: str = "", padding: int = 0) -> bytes:
    """Pages of 40 lines, all from object 4. `resources` and `drawing` are added to each."""
    text = "BT /F 10 Tf 14 TL 50 750 Td " + "(An ordinary line of a report.) Tj T* " * 40 + "ET "
    stream, font = text + drawing, "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>"
    kids = " ".join(f"{5 + page} 0 R" for page in range(pages))
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        f"<</Type/Pages/Count {pages}/Kids[{kids}]/MediaBox[0 0 612 792]>>",
        f"<</Font<</F {font}>>{resources}>>",
        f"<</Subtype/Form/Length {len(stream)}>>\nstream\n{stream}\nendstream",
        *["<</Type/Page/Parent 2 0 R/Resources 3 0 R/Contents 4 0 R>>"] * pages,
    ]
    file, index = bytearray(b"%PDF-1.4\n" + b" " * padding), "0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        index += f"{len(file):010} 00000 n \n"
        file += f"{number} 0 obj\n{body}\nendobj\n".encode()
    count = len(objects) + 1
    end = f"trailer\n<</Size {count}/Root 1 0 R>>\nstartxref\n{len(file):010}\n%%EOF\n"
    return bytes(file) + f"xref\n0 {count}\n{index}{end}".encode()


def png(width: int, height: int, rows: int | None = None) -> bytes:
    """A byte a pixel. It claims its whole height, but may hold fewer `rows`."""

    def chunk(body: bytes) -> bytes:
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    head = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0)
    pixels = b"IDAT" + zlib.compress(bytes((width + 1) * (rows or height)), 1)
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, [head, pixels, b"IEND"]))
