"""Frames, maps, files and objects, against the real sunpy, astropy and xrayvision."""

import sys
from pathlib import Path

import astropy.units as u
import numpy as np
import pandas
import pytest
import sunpy.map
from astropy.coordinates import SkyCoord
from astropy.table import Table
from astropy.time import Time
from sunpy.coordinates import Helioprojective
from xrayvision.imaging import vis_to_image, vis_to_map
from xrayvision.visibility import Visibilities, VisMeta

from jaxtopo import xray
from jaxtopo.xray.pixels import pixel_means
from tests.xray.flares import UV, observe

LOOP = xray.Loop(41.0, -17.0, 9.0, 9.0, 5.0, 150.0, 0.04)
TIME = ["2022-11-12T00:12:00", "2022-11-12T00:14:00"]
OBSERVER = SkyCoord(
    -20 * u.deg, 8 * u.deg, 0.62 * u.AU, frame="heliographic_stonyhurst", obstime="2022-11-12T00:13"
)
PLACE = {"centre": (1320, -515), "roll": 62.0, "observer": OBSERVER, "time": TIME}
AXIS = np.arange(-100.0, 101.0)


@pytest.fixture(scope="module")
def fit():
    return xray.fit(observe(LOOP).with_meta(unit="ct / (s keV cm2)", **PLACE), "loop")


def as_stix_sees_it(source):
    """Return the source's image on STIX's own axes, turned onto the sky by sunpy alone."""
    frame = Helioprojective(observer=OBSERVER, obstime=OBSERVER.obstime)
    centre = SkyCoord(*PLACE["centre"], unit="arcsec", frame=frame)
    data = np.asarray(xray.image(source, AXIS, AXIS))
    turn = (90 + PLACE["roll"]) * u.deg
    return sunpy.map.Map(data, sunpy.map.make_fitswcs_header(data, centre, rotation_angle=turn))


def theirs(source, **keywords):
    values = np.asarray(xray.visibilities(source, UV), complex) * u.ct
    keywords = {"amplitude_uncertainty": np.full(24, 0.1) * u.ct} | keywords
    return Visibilities(values, *UV.T / u.arcsec, **keywords)


def test_a_rolled_source_lands_where_sunpys_wcs_says(fit):
    stix, ours = as_stix_sees_it(LOOP), fit.to_map()
    vertex = stix.wcs.pixel_to_world(100 + LOOP.x, 100 + LOOP.y)
    placed = fit.in_frame("helioprojective").sources[0]
    assert (placed.x, placed.y) == pytest.approx((vertex.Tx.arcsec, vertex.Ty.arcsec), abs=0.02)

    # Pixel by pixel, which a mirrored or half-turned loop would fail.
    sky = sunpy.map.all_coordinates_from_map(ours)
    x, y = np.array(stix.wcs.world_to_pixel(sky)).reshape(2, -1) - 100
    point = LOOP._replace(x=LOOP.x - x, y=LOOP.y - y)
    expected = np.reshape(xray.image(point, [0.0], [0.0]), ours.data.shape)
    np.testing.assert_allclose(ours.data, expected, atol=0.005 * expected.max())
    redrawn = xray.image(placed, sky.Tx.arcsec[len(sky) // 2], sky.Ty.arcsec[:, len(sky) // 2])
    np.testing.assert_allclose(redrawn, expected, atol=0.005 * expected.max())


def test_a_saved_map_has_its_observer_date_unit_and_flux(fit):
    xray.save_map(fit, "map.fits", pixel=4 * u.arcsec)
    saved = sunpy.map.Map("map.fits")
    assert saved.observer_coordinate.separation_3d(OBSERVER) < 1 * u.km
    assert [saved.date_start.isot[:19], saved.date_end.isot[:19]] == TIME
    total = saved.quantity.sum() * (4 * u.arcsec) ** 2
    assert total.to_value("ct / (s keV cm2)") == pytest.approx(9, rel=1e-3)
    assert Table.read("map.fits")["hpc_x"].unit == u.arcsec


@pytest.mark.parametrize(
    "source",
    [xray.Circle(3.3, 1.2, 5, 0), xray.Arc(3, 1, 5, 40, 2, 20, 90)],
    ids=["point", "thread"],
)
def test_a_source_thinner_than_a_pixel_keeps_its_flux(source):
    assert 36 * pixel_means([source], 6 * AXIS, 6 * AXIS, 6).sum() == pytest.approx(5, rel=1e-3)


def test_errors_and_samples_turn_with_the_frame():
    # A long source's position is least known along it.
    truth = xray.Loop(0, 0, 9, 9, 12, 150, 0.01)
    fit = xray.fit(observe(truth).with_meta(**PLACE), refits=40, extra_starts=0)
    placed = fit.in_frame("helioprojective")
    drawn = np.array(placed.samples[0])
    np.testing.assert_allclose(placed.errors[0], drawn.std(axis=1, ddof=1), rtol=1e-4)
    np.testing.assert_allclose(placed.correlation, np.corrcoef(drawn), atol=1e-4)
    assert placed.sources[0].angle == pytest.approx(122, abs=0.1)
    assert placed.sources[0].curvature == -fit.sources[0].curvature
    np.testing.assert_allclose(placed.in_frame("offset").sources, fit.sources, atol=1e-9)


def test_xrayvisions_back_projection_peaks_on_the_source():
    picture = vis_to_image(theirs(xray.Circle(41, -17, 9, 9)), shape=[201, 201] * u.pix).value
    row, column = np.unravel_index(picture.argmax(), picture.shape)
    assert (AXIS[column], AXIS[row]) == (41, -17)


def test_an_xrayvision_object_lands_where_its_own_map_has_it():
    source = xray.Circle(21, -17, 9, 9)
    uv, values = 1.3 * UV, np.asarray(xray.visibilities(source, 1.3 * UV), complex)
    given = Visibilities(
        values * u.ct,
        *(uv.T / u.arcsec).to("1/deg"),
        phase_center=[250, 900] * u.arcsec,
        uncertainty=np.full(24, 0.1) * u.ct,
    )
    found = xray.fit(given, "circle").in_frame("helioprojective").sources[0]
    given = Visibilities(values * u.ct, *uv.T / u.arcsec, phase_center=given.phase_center)
    with np.errstate(all="ignore"):
        picture = vis_to_map(given)
    row, column = np.unravel_index(picture.data.argmax(), picture.data.shape)
    header = picture.meta
    assert found[:2] == pytest.approx((header["crval1"] + column - 32, header["crval2"] + row - 32))


def test_a_stixpy_object_gives_its_centre_and_waits_for_the_roll():
    class STIXImaging(Helioprojective):
        name = "stiximaging"

    offset = SkyCoord(STIXImaging(97 * u.arcsec, 35 * u.arcsec, observer=OBSERVER))
    notes = {"time_range": Time(TIME), "spectral_range": [4, 16] * u.keV, "offset": offset}
    labels = list(xray.STIX_LABELS[:24])
    given = theirs(LOOP, meta=VisMeta(vis_labels=labels, calibrated=True, **notes))
    fit = xray.fit([given])[0]
    assert fit.in_frame("stix").sources[0][:2] == pytest.approx((138, 18), abs=0.01)
    assert (fit.meta.energy, fit.meta.unit, fit.meta.time[1].minute) == ((4, 16), "ct", 14)
    with pytest.raises(ValueError, match="needs the centre and roll"):
        fit.to_map()
    assert fit.to_map(centre=(0, 0), roll=3).dsun.to_value("AU") == pytest.approx(0.62)
    with pytest.raises(ValueError, match="not calibrated"):
        xray.fit(theirs(LOOP, meta=VisMeta(calibrated=False)))
    with pytest.raises(ValueError, match="have no errors"):
        xray.fit(theirs(LOOP, amplitude_uncertainty=None))


def test_stixs_points_are_not_taken_for_solar_axes():
    meta = xray.as_observation(theirs(LOOP, phase_center=[35, 97] * u.arcsec)).meta
    assert (meta.turn, meta.centre, meta.stix_centre) == (None, None, (97, 35))


def test_quantities_are_converted():
    values = np.array(xray.visibilities(LOOP, UV))
    given = xray.Observation(60 * UV / u.arcmin, values * u.ct / u.s, 6 * u.ct / u.min)
    np.testing.assert_allclose(given.uv, UV)
    assert (given.sigma[0], given.meta.unit) == (pytest.approx(0.1), "ct / s")
    in_others = LOOP._replace(x=41 / 60 * u.arcmin, angle=np.radians(150) * u.rad)
    np.testing.assert_allclose(xray.visibilities(in_others, 60 * UV / u.arcmin), values, atol=1e-4)
    with pytest.raises(ValueError, match="uv is in m"):
        xray.Observation(UV * u.m, values, 1)


@pytest.mark.parametrize("name", ["fits.csv", "fits.FITS"])
def test_a_table_is_saved_whole_and_replaces_nothing(fit, name):
    other = xray.fit(observe(LOOP).with_meta("=é"), "circle")
    xray.save([fit, other], name)
    saved = pandas.read_csv(name) if "csv" in name else Table.read(name, format="fits").to_pandas()
    expected = xray.table([fit, other]).select_dtypes("number")
    np.testing.assert_allclose(saved[list(expected)], expected, rtol=1e-6)
    with pytest.raises(FileExistsError, match="overwrite=True"):
        xray.save(other, name)
    assert [path.name for path in Path().iterdir()] == [name]


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"centre": 5}, r"centre must be \(x, y\)"),
        ({"roll": np.nan}, "roll must be an angle"),
        ({"observer": (0, 0, 1.5e8)}, "distance in AU"),
        ({"time": TIME[::-1]}, "a start and then an end"),
        ({"time": "noon"}, "a map needs the time"),
        ({"center": (0, 0)}, "the keywords are centre"),
        ({"pixel": 0}, "pixel must be"),
        ({"pixel": 1e-4}, "up to 4097 pixels"),
    ],
)
def test_a_map_that_cannot_be_made_says_why_and_leaves_no_file(fit, keywords, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        xray.save_map(fit, "map.fits", **keywords)
    assert not list(Path().iterdir())


def test_a_missing_extra_is_named(fit, monkeypatch):
    monkeypatch.setitem(sys.modules, "sunpy.map", None)
    with pytest.raises(ImportError, match=r'pip install "jaxtopo\[solar\]"'):
        fit.to_map()
