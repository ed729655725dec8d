import json
import shutil
import subprocess
from dataclasses import replace

import pytest
from PIL import Image

import vedute
from vedute.errors import VeduteError
from vedute.photos.embedded import read_embedded
from vedute.simulation.scenery import invented_picture

pytestmark = pytest.mark.skipif(not shutil.which("exiftool"), reason="needs exiftool")

PLACES = {"ne": (45.434, 12.3388), "sw": (-33.4372, -70.6506), "se": (-0.5, 179.99999), "nw": (51.4779, -0.0015)}
FOREIGN = """<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/">
 <!-- a comment -->
 <r:RDF xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
  <r:Description r:about="" xmlns:xap="http://ns.adobe.com/xap/1.0/" xmlns:darktable="http://darktable.sf.net/"
    xap:Rating="{rating}" xap:Label="Red&#10;&amp; ✓" darktable:xmp_version="5">
   <darktable:history><r:Seq><r:li darktable:operation="exposure" darktable:params="gz12eJx="/></r:Seq>
   </darktable:history>
  </r:Description>
  <r:Description r:about="" xmlns:dc="http://purl.org/dc/elements/1.1/">
   <dc:subject><r:Bag><r:li>família</r:li></r:Bag></dc:subject>
   <dc:title><r:Alt><r:li xml:lang="x-default">A &lt;title&gt;</r:li></r:Alt></dc:title>
  </r:Description>
 </r:RDF>
</x:xmpmeta>
<?xpacket end="w"?>"""


def exiftool(*arguments):
    return subprocess.run(["exiftool", *map(str, arguments)], capture_output=True, check=True).stdout


def read(*paths):
    """Each sidecar's XMP properties and any complaint about it, by file name."""
    records = json.loads(exiftool("-json", "-n", "-struct", "-ext", "xmp", "-xmp:all", "-warning", "-error", *paths))
    return {record.pop("SourceFile").rpartition("/")[2]: record for record in records}


def position(record):
    return record.get("GPSLatitude"), record.get("GPSLongitude")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def unmined(tmp_path_factory):
    """Four scenes, each of a photo with a position in the table and one without."""
    folder = tmp_path_factory.mktemp("sidecars")
    (folder / "photos").mkdir()
    for seed, name in enumerate(PLACES):
        picture = invented_picture(seed, (480, 360))
        picture.crop((0, 0, 400, 300)).save(folder / "photos" / f"{name}-tagged.jpg")
        picture.crop((80, 60, 480, 360)).save(folder / "photos" / f"{name}.jpg")
    rows = (f"{name}-tagged.jpg,{lat},{lon},{name}side\n" for name, (lat, lon) in PLACES.items())
    (folder / "table.csv").write_text("photo,lat,lon,tags\n" + "".join(rows))
    return folder


@pytest.fixture
def photos(unmined, tmp_path):
    return shutil.copytree(unmined / "photos", tmp_path / "photos")


@pytest.fixture
def mine(unmined, photos):
    return lambda: vedute.mine(photos, photos.parent / "c", metadata=unmined / "table.csv")


def test_exiftool_reads_ratings_keywords_and_estimates_in_every_hemisphere(mine, photos, tmp_path):
    collection, before = mine(), contents(photos)
    assert collection.export("xmp", tmp_path / "plain").estimates == 0
    assert b"GPS" not in b"".join(contents(tmp_path / "plain").values())
    assert collection.export("xmp", tmp_path / "out", estimates=True).estimates == 4
    records, views = read(tmp_path / "out"), {view.photo for view in collection.views(4)}
    for photo in collection.photos():
        record = records[f"{photo.photo}.xmp"]
        assert not record.keys() & {"Warning", "Error"}
        assert record["Rating"] == (5 if photo.photo in views else 3)
        *tags, keyword = record["Subject"]
        assert (tuple(tags), keyword.partition(":")[0]) == (photo.tags, f"Scene {photo.scene}")
        assert record["HierarchicalSubject"] == [*tags, f"vedute scenes|{keyword}"]
        expected = pytest.approx(PLACES[photo.photo[:2]], abs=1e-6) if photo.lat is None else (None, None)
        assert position(record) == expected
    assert contents(photos) == before


@pytest.mark.parametrize(
    ("name", "rating", "encoding"),
    [("sw.jpg.xmp", "2", "utf-8"), ("sw.XMP", "-1", "utf-16"), ("sw.xmp", "0", "utf-8-sig")],
)
def test_an_existing_sidecar_keeps_every_field_and_its_rating(mine, photos, tmp_path, name, rating, encoding):
    (photos / name).write_text(FOREIGN.format(rating=rating), encoding)
    before, collection = read(photos / name)[name], mine()
    assert collection.export("xmp", tmp_path / "apart", estimates=True).merged == 1
    assert collection.export("xmp", photos, beside=True, estimates=True).ratings_kept == (rating != "0")
    assert (tmp_path / "apart" / "sw.jpg.xmp").read_bytes() == (photos / name).read_bytes()
    after = read(photos / name)[name]
    assert before.pop("Subject") == after["Subject"][:1] == after["HierarchicalSubject"][:1] == ["família"]
    if rating == "0":  # unrated
        assert before.pop("Rating") == 0 < after["Rating"]
    before.pop("Warning", None)  # about the byte order mark
    assert len(before) >= 4
    assert "Warning" not in after
    assert {key: after[key] for key in before} == before
    assert position(after) == pytest.approx(PLACES["sw"])
    assert b"<!-- a comment -->" in (photos / name).read_bytes()


def test_a_rating_or_position_recorded_since_mining_is_never_replaced(mine, photos):
    collection = mine()
    exiftool("-overwrite_original", "-XMP:Rating=1", "-XMP:GPSLatitude=1", "-XMP:GPSLongitude=2", photos / "ne.jpg")
    exiftool("-XMP:GPSLatitude=-3", "-XMP:GPSLongitude=-4", photos / "sw.jpg.xmp")
    assert collection.export("xmp", photos, beside=True, estimates=True).estimates == 2
    records = read(photos)
    assert (records["ne.jpg.xmp"]["Rating"], position(records["ne.jpg.xmp"])) == (1, (None, None))
    assert position(records["sw.jpg.xmp"]) == (-3, -4)


def test_mining_again_takes_nothing_of_ours_for_a_record_until_the_user_moves_it(mine, photos):
    collection = mine()
    before = collection.photos()
    collection.export("xmp", photos, beside=True, estimates=True)
    flattened = "-XMP:HierarchicalSubject=", "-XMP:Subject+=vedute scenes"
    exiftool("-overwrite_original", "-XMP:Label=Saved again", *flattened, photos / "sw.jpg.xmp")
    assert mine().photos() == before
    exiftool("-overwrite_original", "-XMP:GPSLatitude=-33.44", photos / "sw.jpg.xmp")
    moved = [
        replace(p, lat=pytest.approx(-33.44), lon=pytest.approx(-70.6506)) if p.photo == "sw.jpg" else p for p in before
    ]
    assert mine().photos() == moved


def test_exporting_again_updates_our_values_and_only_those(mine, photos, tmp_path):
    collection = mine()
    collection.export("xmp", photos, beside=True, estimates=True)
    first = contents(photos)
    collection.export("xmp", photos, beside=True, estimates=True)
    assert contents(photos) == first

    exiftool("-overwrite_original", "-XMP:Rating=0", "-XMP:Subject+=mine", photos / "sw.jpg.xmp")
    (tmp_path / "later.csv").write_text("photo,lat,lon\nnw.jpg,50,1\n")
    vedute.mine([], collection.path, metadata=tmp_path / "later.csv")
    collection.exclude("sw.jpg", "se.jpg")
    collection.export("xmp", photos, beside=True)
    records = read(photos)
    assert (records["sw.jpg.xmp"]["Rating"], records["se.jpg.xmp"]["Rating"]) == (0, 1)
    assert sorted(keyword[:4] for keyword in records["sw.jpg.xmp"]["Subject"]) == ["Scen", "mine"]
    assert position(records["se.jpg.xmp"]) == pytest.approx(PLACES["se"])
    assert position(records["nw.jpg.xmp"]) == (None, None)  # our estimate would hide the new record


@pytest.mark.parametrize("damaged", ["<x:xmpmeta", "<notes/>", '<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>'])
def test_one_damaged_sidecar_stops_the_export_before_anything_is_changed(mine, photos, damaged):
    collection = mine()
    (photos / "sw.jpg.xmp").write_text(damaged)
    before = contents(photos)
    with pytest.raises(VeduteError, match=r"cannot merge into .*sw\.jpg\.xmp"):
        collection.export("xmp", photos, beside=True)
    assert contents(photos) == before


def test_sidecars_go_beside_the_photos_only_when_asked(mine, photos, tmp_path):
    collection = mine()
    with pytest.raises(VeduteError, match="--beside"):
        collection.export("xmp", photos)
    with pytest.raises(VeduteError, match="none of the photos is below"):
        collection.export("xmp", tmp_path / "elsewhere", beside=True)
    collection.export("xmp", photos, k=2, beside=True)
    assert {path.stem for path in photos.glob("*.xmp")} == {view.photo for view in collection.views(2)}


def test_an_estimate_that_an_editor_copied_into_exif_is_still_no_record(mine, photos, tmp_path):
    collection = mine()
    collection.export("xmp", tmp_path / "out", estimates=True)
    untagged = next(photo for photo in collection.photos() if photo.lat is None)
    exif = Image.Exif()
    lat, lon = PLACES[untagged.photo[:2]]
    hemispheres = "NS"[lat < 0], "EW"[lon < 0]
    exif.get_ifd(0x8825).update({1: hemispheres[0], 2: (abs(lat), 0, 0), 3: hemispheres[1], 4: (abs(lon), 0, 0)})

    def position_read(**xmp):
        Image.new("RGB", (8, 8)).save(tmp_path / "edited.jpg", exif=exif, **xmp)
        return read_embedded((tmp_path / "edited.jpg").read_bytes()).lat

    assert position_read() == pytest.approx(lat)
    assert position_read(xmp=(tmp_path / "out" / f"{untagged.photo}.xmp").read_bytes()) is None
