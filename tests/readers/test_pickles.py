import pickle
import sys
from fractions import Fraction
from types import ModuleType

import numpy as np
import pytest
from scipy import sparse

from crowdmesh.errors import InputError
from crowdmesh.readers.pickles import read_pickle

MATRIX = np.array([[0, 1.5, 0], [0, 0, 0], [2, 0, 3], [0, 0, 0]])


@pytest.fixture
def read(tmp_path):
    def read(data):
        (tmp_path / "a.pkl").write_bytes(data)
        return read_pickle(tmp_path / "a.pkl")

    return read


@pytest.mark.parametrize("protocol", range(6))
def test_arrays_of_every_kind_become_numpys(read, monkeypatch, protocol):
    for name in ("chumpy", "chumpy.ch"):
        monkeypatch.setitem(sys.modules, name, ModuleType(name))
    sys.modules["chumpy.ch"].Ch = type("Ch", (), {"__module__": "chumpy.ch"})
    chumpy = sys.modules["chumpy.ch"].Ch()
    vars(chumpy).update(x=MATRIX, _dirty_vars=set())
    kinds = [MATRIX, np.asfortranarray(MATRIX), chumpy, sparse.csc_matrix(MATRIX), sparse.csr_array(MATRIX)]
    others = {"name": "é", "scalar": np.float32(2), "empty": np.zeros(0)}
    loaded = read(pickle.dumps({"kinds": kinds, **others}, protocol))
    np.testing.assert_equal(loaded, {"kinds": [MATRIX] * 5, **others})


def test_an_array_as_python_2_wrote_it(read):
    data = (
        b"cnumpy.core.multiarray\n_reconstruct\n(cnumpy\nndarray\n(I0\ntS'b'\ntR(I1\n(I1\nt"
        b"cnumpy\ndtype\n(S'f8'\nI0\nI1\ntR(I3\nS'<'\nNNNI-1\nI-1\nI0\ntbI00\n"
        b"S'\\x00\\x00\\x00\\x00\\x00\\x00\\xf8?'\ntb."
    )
    assert read(data).tolist() == [1.5]


def test_any_other_class_is_refused(read):
    with pytest.raises(InputError, match=r"fractions\.Fraction, which is not allowed"):
        read(pickle.dumps(Fraction(1, 3)))


def test_every_truncation_gets_a_message(read):
    data = pickle.dumps({"a": MATRIX}, 2)
    for length in range(0, len(data), 7):
        with pytest.raises(InputError, match=r"a\.pkl"):
            read(data[:length])
