"""Reading RHESSI's visibility files."""

import gzip
import sys
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits

from jaxtopo import Status, xray
from tests.xray.rhessi_file import rhessi_table


@pytest.mark.parametrize("name", ["hsi.fits", "hsi.FTS", "hsi.fits.gz"])
def test_slices_come_by_time_and_then_energy_and_know_their_place(name):
    rhessi_table().write("plain.fits")
    content = Path("plain.fits").read_bytes()
    Path(name).write_bytes(gzip.compress(content) if "gz" in name else content)
    slices = xray.read(name)
    assert slices[2].name == "hsi 2002-02-20T11:06:04 6-12 keV"
    table = xray.table(xray.fit(slices, "circle"))
    np.testing.assert_allclose(table["flux"], [100, 200, 300, 400], rtol=1e-3)
    np.testing.assert_allclose(table[["hpc_x", "hpc_y"]], [[907, 263]] * 4, atol=0.01)
    assert set(table["flux_unit"]) == {"ph / (s cm2)"}
    with pytest.raises(ValueError, match="give it no roll"):
        slices[0].with_meta(roll=3)


def test_the_rows_and_the_systematic_term_can_be_chosen():
    table = rhessi_table()[27:54]
    table["OBSVIS"][26], table["SIGAMP"][25] = 0, 0
    table.write("hsi.fits")
    (usual,) = xray.read("hsi.fits")
    np.testing.assert_array_equal(usual.values, table["OBSVIS"][6:25])
    np.testing.assert_allclose(usual.sigma, np.hypot(2, 0.05 * np.abs(usual.values)))
    (chosen,) = xray.read("hsi.fits", detectors=[1, 9], keep_zeros=True, systematic=0)
    assert (chosen.labels, set(chosen.sigma)) == (("1", "1", "1", "9", "9"), {2})


def test_a_slice_with_no_usable_rows_keeps_its_place():
    table = rhessi_table()
    table["SIGAMP"][27:54] = 0
    table.write("hsi.fits")
    slices = xray.read("hsi.fits")
    assert [fit.status for fit in xray.fit(slices, "circle")] == [Status.TOO_FEW_DATA, 0, 0, 0]
    with pytest.raises(ValueError, match=r"too few usable rows: 0.*a wider band"):
        xray.fit(slices[0], "circle")


def cut_short(path, kept):
    rhessi_table().write(path)
    Path(path).write_bytes(Path(path).read_bytes()[:kept])


def two_centres(path):
    table = rhessi_table()
    table["XYOFFSET"][20] = 0, 0
    table.write(path)


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda path: fits.writeto(path, np.zeros((4, 4))), "holds no visibilities"),
        (lambda path: rhessi_table()[:0].write(path), "holds no visibilities"),
        (lambda path: rhessi_table()["U", "V", "OBSVIS"].write(path), "lack ISC, SIGAMP"),
        (lambda path: Path(path).write_text("<html>"), "not a whole FITS file"),
        (lambda path: Path(path).touch(), "not a whole FITS file"),
        (lambda path: cut_short(path, 7000), "not a whole FITS file"),
        (lambda path: cut_short(path, 4000), "cut short"),
        (two_centres, "differ in XYOFFSET"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(write, cause):
    write("hsi.fits")
    with pytest.raises(ValueError, match=f"hsi.fits: .*{cause}"):
        xray.read("hsi.fits")


def test_a_missing_extra_is_named(monkeypatch):
    Path("hsi.fits").touch()
    monkeypatch.setitem(sys.modules, "astropy.io.fits", None)
    with pytest.raises(ImportError, match=r"jaxtopo\[solar\]"):
        xray.read("hsi.fits")
