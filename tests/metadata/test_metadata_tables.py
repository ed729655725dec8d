from dataclasses import replace
from datetime import date, datetime, time

import openpyxl
import pytest

from vedute.errors import VeduteError
from vedute.metadata.record import Metadata
from vedute.metadata.tables import read_metadata_table

EXPECTED = [("a.jpg", Metadata(lat=-22.95, lon=-43.5, taken="2020-06-16T13:05:00", tags=("sea", "old town")))]


@pytest.fixture
def read(tmp_path):
    def write_and_read(text, name="table.csv", **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_metadata_table(tmp_path / name, **options)

    return write_and_read


@pytest.mark.parametrize(
    "text",
    [
        "photo,lat,lon,taken,tags\na.jpg,-22.95,-43.5,2020-06-16T13:05:00,sea;old town\n",
        "\ufeffsep=;\r\nMy trip;;\r\n\r\nFile Name;Latitude (°);Lng;Date;Time;Keywords\r\n;;;;;\r\n"
        "a.jpg;-22,95;\u221243,5;16.06.2020;13:05;sea, old town\r\n",
        "tags\timage\tnotes\tlong\tlat\tDate Taken\nsea|old town\ta.jpg\t\t43.5 W\tS 22.95\t6/16/2020 1:05 PM\n",
        "SourceFile,GPSLatitude,GPSLatitudeRef,GPSLongitude,DateTimeOriginal,Keywords\n"
        'a.jpg,"22 deg 57\' 0.00""",South,"43 deg 30\' 0.00"" W",2020:06:16 13:05:00,"sea, old town"\n',
        ",photo,latlon,taken,tags,owner\n"
        '0,a.jpg,"-22.95, -43.5","Tue, 16 June 2020 13:05","[\'sea\', \'old town\']",NaN',
    ],
    ids=["clean", "spreadsheet", "tsv", "exiftool", "pandas"],
)
def test_a_table_reads_the_same_however_it_was_saved(text, read):
    assert [(name, replace(values, columns={})) for name, values in read(text)] == EXPECTED


@pytest.mark.parametrize(
    "layout",
    ['[{"photo": "a.jpg", %s}]', '{"a.jpg": {%s}}', '{"photos": [{"file": "a.jpg", %s}]}', '{"path": "a.jpg", %s}\n{}'],
)
def test_json_is_read_in_its_usual_layouts(layout, read):
    values = '"place": {"lat": -22.95, "lon": -43.5}, "taken": "2020-06-16 13:05", "tags": ["sea", "old town"]'
    assert read(layout % values, "table.json") == EXPECTED


@pytest.mark.parametrize(
    ("written", "taken", "taken_utc"),
    [
        ("2020-06-16T13:05:00.250+05:30", "2020-06-16T13:05:00.25", "2020-06-16T07:35:00.25Z"),
        ("2020-06-16 13:05:00 UTC", None, "2020-06-16T13:05:00Z"),
        ("1592312700", None, "2020-06-16T13:05:00Z"),
        ("1592312700500", None, "2020-06-16T13:05:00.5Z"),
        ("20200616_130500", "2020-06-16T13:05:00", None),
        ("June 16th 2020 12:05 am", "2020-06-16T00:05:00", None),
        ("16-Jun-98", "1998-06-16", None),
        ("0000-00-00 00:00:00", None, None),
        *((year, "1987", None) for year in ("1987", "1987.0", "1987-00-00")),
        *((month, "1987-06", None) for month in ("1987-06", "6/1987", "June 1987", "19870600")),
    ],
)
def test_local_time_and_utc_are_kept_apart(written, taken, taken_utc, read):
    assert read(f"photo,taken\na.jpg,{written}")[0][1] == Metadata(taken=taken, taken_utc=taken_utc)


def test_the_order_of_day_and_month_comes_from_the_option_or_another_row(read):
    table = "photo,taken\na.jpg,01/02/2024\n"
    assert read(table, date_order="mdy")[0][1].taken == "2024-01-02"
    assert read(table + "b.jpg,13/02/2024")[0][1].taken == "2024-02-01"


def test_tags_come_from_whichever_of_exiftools_two_columns_has_them(read):
    rows = read("SourceFile,Keywords,Subject\na,sea,\nb,,town\n")
    assert [values.tags for _, values in rows] == [("sea",), ("town",)]


def test_further_columns_are_kept_as_written(read):
    [(_, values)] = read('Image\n\n,file,Subject,owner,lat,lon,Country,notes\n0,a.jpg,"Petra, Jordan",me,1,2,NA,\n')
    assert values.columns == {"Subject": "Petra, Jordan", "Country": "NA"}
    assert read("Image\nfile;label\na.jpg;cat")[0][1].columns == {"label": "cat"}
    assert read('[{"file": "a", "n": 3, "kinds": ["x", "y"]}]', "t.json")[0][1].columns == {"n": "3", "kinds": "x\ny"}


def test_null_island_and_impossible_values_are_unknown_but_greenwich_is_not(read):
    rows = read("photo,lat,lon\na,0,0\nb,-999,-999\nc,51.5,\nd,51.5,0\n")
    assert [(values.lat, values.lon) for _, values in rows] == [(None, None)] * 3 + [(51.5, 0)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("photo,taken\n\na.jpg,01/02/2024", 'line 3: "01/02/2024" .*--date-order'),
        ("photo,taken\na,13/02/2024\nb,02/13/2024", 'line 3: "02/13/2024" .*another order'),
        ("photo,taken\na,2023-02-30", "not a day of the calendar"),
        ("photo,taken\na,2023-02-03 10:00 CET", "zone"),
        ("photo,taken\na,45205.35", "format the column as a date"),
        ("photo,lat,lon\na,45,43,12,33", "line 2: 5 cells under 3 headings"),
        ("photo;lat;lon\na;45.434.012;12.3", '"45.434.012" is not a latitude'),
        ("photo,lat,lon\na,12 E,45 N", "hemisphere"),
        ("photo,lat,lat,lon\na,1,2,3", "two columns give the latitude"),
        ("photo,lat,laenge\na,1,2", "half of each position"),
        ("photo,x,y\na,,", "check the headings"),
        ('photo,title\na,"never closed\nb,next', "line 2: .*double quotes"),
        ("a.jpg,45.4,12.3", "no column named"),
        ("photo,taken\na,2023100608", "in the future"),
        ("photo,taken\na,1987-13", "not a day of the calendar"),
        ("photo,date,time\na,2023-10-06,1930", '"1930" is not a time'),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "not text"),
    ],
)
def test_what_could_be_misread_is_refused_with_its_place_and_remedy(text, message, read):
    with pytest.raises(VeduteError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("title", "encoding"),
    [
        *(("Café “città”", encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252")),
        ("Красная площадь", "cp1251"),
        ("東京タワー", "cp932"),
        ("Ακρόπολη της Αθήνας", "cp1253"),
        ("ירושלים העתיקה", "cp1255"),
        ("Málaga, Cádiz", "cp1252"),
    ],
)
def test_text_is_read_in_the_encodings_that_spreadsheets_save(title, encoding, read):
    rows = "photo\ttitle\r\n" + "a.jpg\twall\r\n" * 3 + f"b.jpg\t{title}\r\n"
    assert read(rows.encode(encoding))[-1][1].title == title


@pytest.mark.parametrize(("title", "encoding"), [("Dvořák", "cp1250"), ("Klaipėda", "cp1257")])
def test_text_that_reads_two_ways_is_refused_with_both(title, encoding, read):
    rows = f"photo;title\r\na.jpg;wall\r\nb.jpg;{title}\r\n".encode(encoding)
    other = title.encode(encoding).decode("cp1252")
    with pytest.raises(VeduteError, match=f'line 3: "{title}" could also be "{other}"'):
        read(rows)


def test_an_accent_far_down_a_table_is_seen(read):
    assert read(("photo,title\n" + f"a,{'x' * 1000}\n" * 300 + "b,Café").encode())[-1][1].title == "Café"


def test_a_workbook_gives_every_sheet_of_photos_with_its_cells_as_they_were_typed(tmp_path):
    book = openpyxl.Workbook()
    sheets = {
        "People": [["name", "phone"], ["Ada", 5550100]],
        "Trip": [["My trip"], [], ["File", "Lat", "Lon", "Taken", "Tags"]],
        "Scans": [["File", "Date", "Time"], [12, 1987], ["c.jpg", date(1990, 2, 1), time(8, 30)]],
        "Old": [["File", "Taken"], ["a.jpg", 1900]],
    }
    sheets["Trip"].append(["a.jpg", -22.95, -43.5, datetime(2020, 6, 16, 13, 5), "sea\nold town"])
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book["Old"].sheet_state = "hidden"
    book.save(path := tmp_path / "table.xlsx")
    scans = [("12", Metadata(taken="1987")), ("c.jpg", Metadata(taken="1990-02-01T08:30:00"))]
    assert read_metadata_table(path) == EXPECTED + scans

    book["Trip"].append(["b.jpg", 1, 2, "soon"])
    book.save(path)
    with pytest.raises(VeduteError, match='sheet "Trip", row 5: "soon"'):
        read_metadata_table(path)
    book["Trip"].cell(5, 4, -1e12).number_format = "[h]:mm"  # at which the library panics
    book.save(path)
    with pytest.raises(VeduteError, match="damaged"):
        read_metadata_table(path)
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(VeduteError, match="damaged"):
        read_metadata_table(path)
