import pytest
from format_fixtures import BOX, checked, objects, picture, problems, write
from hypothesis import given
from hypothesis import strategies as st

from shapeyard.data.spreadsheet import as_cell, from_cell
from shapeyard.errors import DataError

HEADER = "filename,class,xmin,ymin,xmax,ymax\n"
SEMICOLONS = HEADER.replace(",", ";")


@pytest.fixture
def read(tmp_path):
    picture(tmp_path / "images/a.png", (2000, 100))

    def read(text):
        if "b.png" in str(text):
            picture(tmp_path / "images/b.png")
        write(tmp_path / "labels.csv", text)
        return checked(tmp_path)

    return read


@pytest.mark.parametrize(
    "text",
    [
        f"\ufeff{HEADER}a.png,cat,10.5,20,50,60\r\n",
        f"sep=;\n{SEMICOLONS}a.png;cat;10,5;20;50,000;60",
        f'{HEADER}"a.png", cat ,"10,5",20,50,60,,',
        "YMax\tX Min\tFile Name\tLabel\ty_min\txmax (px)\n60\t10.5\ta.png\tcat\t20\t50",
        f"Cats, counted in May,,,,,\n\n{HEADER},,,,,\n\na.png,cat,10.5,20,50,60\n{HEADER}",
        "image,cell_type,x,y,width,height\nimages\\a.png,cat,10.5,20,39.5,40",
        "image,class,x_center,y_center,w,h\na,cat,30.25,40,39.5,40",
        "ImageID,LabelName,XMin,XMax,YMin,YMax\na,cat,0.00525,0.025,0.2,0.6",
    ],
)
def test_spreadsheets_read_as_the_clean_file(read, text):
    dataset = read(text)
    assert objects(dataset) == {"images/a.png": [("cat", [10.5, 20, 50, 60])]}
    assert not dataset.problems


@pytest.mark.parametrize("right", ["1.234;60,5", "1,234;60.5", "1 234;60,5", "1.234,0;60,5"])
def test_separators_of_thousands_where_the_file_proves_them(read, right):
    assert objects(read(f"{SEMICOLONS}a.png;cat;10;20;{right}")) == {
        "images/a.png": [("cat", [10, 20, 1234, 60.5])]
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{SEMICOLONS}a.png;cat;10;20;1.234;60", "line 2, column xmax: 1.234 could be"),
        (f"{HEADER}a.png,cat,10,5,20,50,60", "line 2 has more cells"),
        (f"{HEADER}a.png,cat,10,20,,60", "line 2, column xmax: it is empty"),
        (f"{HEADER}a.png,cat,1,2,5,6\n,cat,1,2,5,6", "line 3 has a box but no image"),
        ("a.png,10,20,50,60,cat", "no header"),
        ("filename,class,xmin,ymin,xmax\na.png,cat,1,2,3", "cannot tell the box"),
        ("filename,xmin,xmin,ymin,xmax,ymax\na.png,1,1,2,3,4", "two columns are called"),
        (f"{HEADER}a.png,é,1,2,5,6".encode("cp1252"), "line 2: not UTF-8"),
        (f"{HEADER}a.png,cat,1,2,5,6".encode("utf-16"), "not UTF-8"),
    ],
)
def test_ambiguities_are_named(read, text, message):
    with pytest.raises(DataError, match=f"labels.csv: .*{message}"):
        read(text)


def test_a_row_without_a_box_is_a_negative(read):
    dataset = read(f"{HEADER}a.png,cat,10,20,50,60\nb.png\nTotal,,10,20,50,60")
    assert objects(dataset) == {"images/a.png": [("cat", BOX)], "images/b.png": []}
    assert problems(dataset) == "labels.csv: line 4 names no image; left out"


def test_doubtful_class_names_are_reported(read):
    dataset = read(f"{HEADER}a.png,cat,1,2,5,6\na.png,Cat,1,2,5,6\na.png,,1,2,5,6")
    assert "Cat and cat are read as two" in problems(dataset)
    assert "objects with no class" in problems(dataset)


def test_a_table_of_classes(read):
    dataset = read("image,label,split\na.png,007,Training\nb.png,NA,test")
    assert dataset.for_training().counts() == {"007": 1, "NA": 0}


@given(st.text("'=+-@\ta1", max_size=4))
def test_text_stays_text(text):
    assert not as_cell(text).startswith(tuple("=+-@\t"))
    assert from_cell(as_cell(text)) == text
