"""Every format gives the same cube, and the command keeps its place and its mask."""

from pathlib import Path

import h5py
import numpy as np
import pytest
import rasterio
from scipy.io import savemat
from typer.testing import CliRunner

from jaxtopo import unmixing
from jaxtopo.cli import app
from tests.conftest import slow

CUBE = (5000 * unmixing.demo_scene().cube[:30][:, :40]).clip(1).astype(np.int16)
TRANSFORM = rasterio.Affine(30, 0, 500_000, 0, -30, 4_000_000)


def envi(interleave="bil", order=0, extra="", name="cube.img", cube=CUBE):
    axes = {"bip": (0, 1, 2), "bil": (0, 2, 1), "bsq": (2, 0, 1)}[interleave.lower()]
    Path(name).write_bytes(cube.transpose(axes).astype("<>"[order] + "i2").tobytes())
    sides = "lines = {}\nsamples = {}\nbands = {}".format(*cube.shape)
    header = (
        f"ENVI\n{sides}\ndata type = 2\ninterleave = {interleave}\nbyte order = {order}\n{extra}\n"
    )
    Path("cube.hdr").write_text(header)
    return name


def geotiff():
    size = dict(zip(("height", "width", "count"), CUBE.shape, strict=True))
    with rasterio.open("cube.tif", "w", **size, dtype="int16", transform=TRANSFORM) as file:
        file.write(np.moveaxis(CUBE, -1, 0) + 1000)
        file.offsets = [-1000] * 120
    return "cube.tif"


def mat(**arrays):
    savemat("cube.mat", arrays)
    return "cube.mat"


def new_mat(**arrays):
    with h5py.File("cube.mat", "w", userblock_size=512) as file:
        for name, array in arrays.items():
            file[name] = np.atleast_2d(array).T
    with Path("cube.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    return "cube.mat"


def npy():
    np.save("cube.npy", np.asfortranarray(CUBE).astype(">f8"))
    return "cube.npy"


LISTED = {"Y": CUBE.reshape(-1, 120, order="F").T, "nRow": np.uint8(30), "nCol": np.uint8(40)}
WRITERS = [
    envi,
    lambda: envi("BIP", 1, name="cube"),
    lambda: envi("bsq", 1) and "cube.hdr",
    geotiff,
    lambda: mat(scene={"cube": CUBE, "note": "text"}, wavelengths=np.arange(120)),
    lambda: mat(**LISTED),
    lambda: new_mat(cube=CUBE),
    lambda: new_mat(**LISTED),
    npy,
]


@pytest.mark.parametrize("write", WRITERS)
def test_every_format_gives_the_same_cube(write):
    cube = unmixing.read(write())
    np.testing.assert_array_equal(cube, CUBE)
    np.testing.assert_array_equal(cube[7:9], CUBE[7:9])


@pytest.mark.parametrize("write", [write for index, write in enumerate(WRITERS) if index != 2])
def test_a_truncated_file_says_so(write):
    path = Path(write())
    path.write_bytes(path.read_bytes()[:-50_000])
    with pytest.raises(ValueError, match="truncated"):
        np.asarray(unmixing.read(path))


def test_several_arrays_need_a_choice():
    path = mat(first=CUBE, second=np.moveaxis(CUBE, -1, 0))
    with pytest.raises(ValueError, match=r"choose the cube .* first \(30, 40, 120\), second"):
        unmixing.read(path)
    np.testing.assert_array_equal(unmixing.read(path, variable="second", bands_first=True), CUBE)


def test_a_header_that_claims_too_much_is_refused():
    envi()
    Path("cube.hdr").write_text(Path("cube.hdr").read_text().replace("= 30", "= 2000000000"))
    with pytest.raises(ValueError, match=r"truncated|limit"):
        unmixing.read("cube.hdr")


def test_the_command_keeps_the_place_the_mask_and_the_bad_bands():
    cube, listed = CUBE.copy(), lambda values: "{" + ", ".join(map(str, values)) + "}"
    cube[0, 1], cube[..., 0] = 9999, cube[::-1, :, 0] * 5
    cube[0, 1, 0] = 9999
    header = [
        "data ignore value = 9999",
        f"bbl = {listed([0] + [1] * 119)}",
        f"wavelength = {listed(np.linspace(0.4, 2.5, 120))}",
        "map info = {UTM, 1, 1, 500000, 4000000, 30, 30, 11, North, WGS-84}",
    ]
    envi(extra="\n".join(header), cube=cube)
    truth = unmixing.demo_scene().endmembers
    rows = [["Class", *np.linspace(400, 2500, 120)], *([f"=m{n}", *truth[n]] for n in range(4))]
    Path("library.csv").write_text("\n".join(",".join(map(str, row)) for row in rows))
    line = "unmix cube.hdr -k 4 --out . --bad-bands 119-120 --library library.csv --method fcls"
    run = CliRunner().invoke(app, line)
    assert run.exit_code == 0, run.output
    with rasterio.open("cube_abundances.tif") as file:
        assert (file.transform, file.crs.to_epsg(), file.count) == (TRANSFORM, 32611, 5)
        assert np.argwhere(file.read(1, masked=True).mask).tolist() == [[0, 1]]
        maps, sources = file.read()[:4], [int(name[-2]) for name in file.descriptions[:4]]
    shares = np.moveaxis(unmixing.demo_scene().abundances[:30, :40, sources], -1, 0)
    assert np.nanmean(np.abs(maps - shares)) < 0.06
    spectra = unmixing.read_library("cube_spectra.csv")
    assert np.flatnonzero(np.isnan(spectra.spectra[0])).tolist() == [0, 118, 119]
    assert (spectra.wavelengths[0], Path("cube.png").exists()) == (400, True)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("absent.hdr", "No such file"),
        ("cube.hdr -k 121", "more than the 120 good bands"),
        ("cube.hdr --bad-bands 0-3", "from 1 to 120"),
        ("cube.hdr --library cube.hdr", "a library needs"),
        ("cube.hdr --variable Y", "only a .mat file"),
    ],
)
def test_the_command_names_the_cause_in_one_line(line, message):
    envi()
    run = CliRunner().invoke(app, f"unmix {line}")
    assert (run.exit_code, run.stderr.count("\n"), message in run.stderr) == (2, 1, True)


@pytest.mark.parametrize(
    "pattern", slow("envi/ang*.hdr", "envi/corn*.raw", "envi/emit*_ex", "Samson.mat")
)
def test_real_files_run(pattern, data):
    (path,) = (data / "unmixing").glob(pattern)
    run = CliRunner().invoke(app, ["unmix", str(path), "-k", "3"])
    assert (run.exit_code, len(list(Path("jaxtopo-output").iterdir()))) == (0, 3)
    assert ("244 of 285 bands" in run.output) == ("emit" in pattern)


@pytest.mark.parametrize(
    "text",
    [
        "wavelength,soil,leaf\n500,1.5,3\n800,2,1\n",
        "\ufeffMy spectra;;\r\n\r\nWavelength; soil ;leaf\r\n0,5;1,5;3\r\n;;\r\n0,8;2;1\r\n",
        "soil,leaf,Wavelength (nm)\n1.5,3,500\n2,1,800\n",
        "Class\t500\t800\nsoil\t1.5\t2\nleaf\t3\t1\n",
    ],
)
def test_a_library_reads_as_people_save_it(text):
    Path("library.csv").write_bytes(text.encode())
    library = unmixing.read_library("library.csv")
    assert (library.names, library.spectra.tolist()) == (["soil", "leaf"], [[1.5, 2], [3, 1]])
    assert library.identify([[2.5, 1.5, 9]], [0.575, 0.725, 2])[0] == ["leaf"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,500,800\nsoil,1,2\nTotal,1,2\n", "line 3 is a 'Total'"),
        ("name,500,x,800\nsoil,1,2,3\n", "line 1: column 3"),
        ("wavelength,soil\n500,1\n#REF!,2\n", "line 3: column 1"),
    ],
)
def test_a_doubtful_library_names_the_line(text, message):
    Path("library.csv").write_text(text)
    with pytest.raises(ValueError, match=message):
        unmixing.read_library("library.csv")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("= bil", "= lines", "interleave"),
        ("data type", "type", "data type"),
        ("ENVI", "ENVI" + " " * 10**7, "over the limit"),
    ],
    ids=["interleave", "type", "size"],
)
def test_a_header_that_would_be_guessed_at_is_refused(old, new, message):
    envi()
    Path("cube.hdr").write_text(Path("cube.hdr").read_text().replace(old, new))
    with pytest.raises(ValueError, match=message):
        unmixing.read("cube.hdr")


@pytest.mark.parametrize("given", ["cube.hdr", "cube.img"])
@pytest.mark.parametrize(
    ("old", "new"),
    [("ENVI", "\ufeffENVI"), ("ENVI", "\n\nENVI"), ("\n", "\r\n\t"), (" = ", "\t=\t")],
)
def test_an_edited_header_gives_the_same_cube(old, new, given):
    envi("bip", order=1, extra="map info = {UTM, 1, 1, 500000, 4000000, 30, 30, 11, North, WGS-84}")
    header = Path("cube.hdr")
    header.write_bytes(edited := header.read_text().replace(old, new).encode())
    cube = unmixing.read(given)
    np.testing.assert_array_equal(cube[:], CUBE)
    assert (cube.place.transform, header.read_bytes()) == (TRANSFORM, edited)
    assert sorted(path.name for path in Path().iterdir()) == ["cube.hdr", "cube.img"]
