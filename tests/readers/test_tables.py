import pytest

from crowdmesh.errors import InputError
from crowdmesh.readers.boxes import as_region, read_boxes
from crowdmesh.readers.measurements import as_control_points
from crowdmesh.readers.shapes import as_areas, as_lines


@pytest.mark.parametrize(
    ("read", "text"),
    [
        (read_boxes, "id,x0,y0,x1,y1\na,10,20,50,90\nTotal:,10,20,50,90"),
        (read_boxes, "x0,y0,x1,y1\n10,20,50,90\n60,20,95,80\n70,40,145,170"),
        (as_control_points, "name,u,v,x,y\na,10,20,0,0\nb,60,20,3.25,0\nSumme,70,40,3.25,0"),
        (as_region, "u,v\n0,0\n200,0\n200,240\n0,240\n400,480"),
        (as_areas, "x,y\n1.25,2\n4,2\n3,5.5\n8.25,9.5"),
        (as_lines, "x0,y0,x1,y1\n-1,7,-1,14\n2,7,2,9\n1,14,1,23"),
    ],
)
def test_a_row_of_totals_is_not_read_as_data(tmp_path, read, text):
    (tmp_path / "table.csv").write_text(text)
    with pytest.raises(InputError, match=f"line {len(text.splitlines())} .*totals"):
        read(tmp_path / "table.csv")


def test_a_rectangles_last_corner_may_be_the_sum_of_the_others(tmp_path):
    (tmp_path / "a.csv").write_text("x,y\n4,0\n0,0\n0,3\n4,3")
    assert as_areas(tmp_path / "a.csv")["a"].tolist() == [[4, 0], [0, 0], [0, 3], [4, 3]]


@pytest.mark.parametrize("given", ["1,2,3,4", [1, 2, 3, 4], [(1, 2), (3, 4)], [[1, 2, 3, 4]], [[(1, 2), (3, 4)]]])
def test_one_line_can_be_given_in_many_ways(given):
    assert {name: ends.tolist() for name, ends in as_lines(given).items()} == {"line 1": [[1, 2], [3, 4]]}


def test_files_of_one_name_are_both_kept(tmp_path):
    (tmp_path / "a.csv").write_text("1,2,3,4")
    assert list(as_lines([tmp_path / "a.csv"] * 2)) == ["a", "a (2)"]
