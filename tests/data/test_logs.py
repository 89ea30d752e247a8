import io
import tracemalloc
import zipfile
from itertools import count

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation

import llpnn
from llpnn.data.logs import files

# A screw motion: constant body velocities, with the drift along the axis of the spin.
TIMES = np.arange(20) / 100
SPIN, DRIFT = np.array([1.0, -2.0, 3.0]), np.array([0.5, -1.0, 1.5])
START = Rotation.from_rotvec([0.3, 1.0, -0.5])
TURNS = START * Rotation.from_rotvec(TIMES[:, None] * SPIN)
XYZW, WXYZ = TURNS.as_quat(), TURNS.as_quat(scalar_first=True)
PLACES = TIMES[:, None] * START.apply(DRIFT)
RATES = SPIN + np.sin(TIMES[:, None] * [3, 5, 7])
NANOSECONDS = 1403715524907143169 + 10**7 * np.arange(20)
TUM = "timestamp tx ty tz qx qy qz qw"
PHYPHOX = '"Time (s)",' + ",".join(f'"Gyroscope {axis} (rad/s)"' for axis in "xyz")


def text(header, *blocks, separator=","):
    columns = [np.reshape(block, (len(block), -1)).tolist() for block in blocks]
    rows = [separator.join(map(str, sum(parts, []))) for parts in zip(*columns, strict=True)]
    return "\n".join([header, *rows, ""] if header else [*rows, ""])


def read(content, **options):
    return llpnn.read_log(io.BytesIO(content.encode()), **options)


def with_line(content, number, new):
    lines = content.split("\n")
    lines[number - 1] = new
    return "\n".join(lines)


def assert_rates(data):
    assert data.group == llpnn.SO3()
    assert_allclose(data.times, [TIMES], atol=1e-15)
    assert_allclose(data.velocities, [RATES], atol=1e-12)


def assert_screw(data, tolerance=1e-8):
    assert data.group == llpnn.SE3()
    assert_allclose(data.times, [TIMES], atol=1e-15)
    assert_allclose(data.poses[0, :, :3, :3], TURNS.as_matrix(), atol=1e-12)
    assert_allclose(data.velocities[0], np.tile([*SPIN, *DRIFT], (20, 1)), atol=tolerance)


GYRO = text(PHYPHOX, TIMES, RATES)
SENSOR_LOGGER = text("time,seconds_elapsed,z,y,x", NANOSECONDS, TIMES, RATES[:, ::-1])


@pytest.mark.parametrize(
    "content",
    [
        GYRO,
        GYRO.replace(",", "\t"),
        GYRO.replace(",", ";").replace(".", ","),
        GYRO.replace(",", "\t").replace(".", ","),
        GYRO.replace(",", " "),
        GYRO.replace(",", ", ").upper(),
        GYRO.replace("-", "−").replace("\n", ",\n") + ",,,\n",
        "\ufeff" + GYRO.replace("\n", "\r\n"),
        GYRO.replace("\n", "\r"),
        GYRO.replace("\n", "\n\n"),
        GYRO.strip(),
        "Toss 3 12 2024\n" + GYRO,
        "My toss, over a bed, 2 May\n\n# by me\n" + GYRO.replace("\n0.1,", "\n# halfway\n \n0.1,"),
        text(PHYPHOX.replace("rad", "deg"), TIMES, np.degrees(RATES)),
        text("Gyro Z [°/s],gyroY_dps,gx_deg_s,t/ms", np.degrees(RATES[:, ::-1]), 1000 * TIMES),
        text("t,wx,wy,wz\nus,rad/s,rad/s,rad/s", 1e6 * TIMES, RATES),
        text("t,wx,wy,wz", NANOSECONDS, RATES),
        text("t,wx,wy,wz", NANOSECONDS // 10**6, RATES),
        text("# time in ms, rates in deg/s\nt,wx,wy,wz", 1000 * TIMES, np.degrees(RATES)),
        text("Dropped from 50 cm, second try, in 5 min\nt,wx,wy,wz", TIMES, RATES),
        text("t (10 ms),wx (0.5 rad/s),wy (1/2 rad/s),wz (.5 rad/s)", range(20), 2 * RATES),
        GYRO.replace("Time", "Tempo").replace("Gyroscope", "Giroscopio"),
        GYRO.replace("Time", "Czas").replace("Gyroscope", "Żyroskop"),
        GYRO.replace("Time (s)", "时间（s）").replace("Gyroscope ", "陀螺仪"),
        GYRO.replace("Time (s)", "Время (с)").replace("rad/s", "рад/с"),
        text("time,wx,wy,wz", [f"2024-05-31 9:05:07.{i:02}" for i in range(20)], RATES),
        text("date,wx,wy,wz", [f"2024-05-31T09:05:07.{i:02}+02:00" for i in range(20)], RATES),
        text("time,wx,wy,wz", [f"01/02/2024 09:05:07:{i:02}0" for i in range(20)], RATES),
        text("Sample rate: 0.1 kHz\nwx,wy,wz", RATES),
        text("timestamp [ns],omega_x,omega_y,omega_z", NANOSECONDS, RATES),
        text("t,wx,wy,wz", TIMES[::-1], RATES[::-1]),
    ],
    ids=count(),
)
def test_a_gyroscope_log_however_it_is_saved(content):
    assert_rates(read(content))


def test_paths_and_open_files(tmp_path):
    path = tmp_path / "Raw Data.csv"
    path.write_text(GYRO)
    with path.open() as file:
        for source in (path, str(path), file):
            assert_rates(llpnn.read_log(source))


def test_times_stay_on_the_clock():
    data = read(text("t [ms],wx,wy,wz", 10519 + 10 * np.arange(20), RATES))
    assert_array_equal(data.between(10.529, 10.549).times, [[10.529, 10.539, 10.549]])


def test_sensor_logger_orientation_with_flips_and_off_unit_norm():
    stored = XYZW[:, [2, 1, 0, 3]] * np.resize([1.0001, -1, -0.9999], (20, 1))
    header = "time,seconds_elapsed,qz,qy,qx,qw,roll,pitch,yaw"
    data = read(text(header, NANOSECONDS, TIMES, stored, 0 * RATES))
    assert_allclose(data.poses[0], TURNS.as_matrix(), atol=1e-12)
    assert_allclose(data.velocities[0], np.tile(SPIN, (20, 1)), atol=1e-8)


@pytest.mark.parametrize(
    ("header", "columns"),
    [("", TUM), ("# a run", TUM), (f"# truth\n# {TUM}", None)],
)
def test_tum_with_epoch_times_and_map_coordinates(header, columns):
    stamps = [f"1305031098.{66 + i}59" for i in range(20)]
    content = text(header, stamps, PLACES + 5e6, XYZW, separator=" ")
    assert_screw(read(content, columns=columns), 1e-5)


def test_eight_bare_columns_are_tum_only_if_the_name_or_the_start_says_so(tmp_path):
    (path := tmp_path / "run.tum").write_text(text("", TIMES, PLACES, XYZW, separator=" "))
    assert_screw(llpnn.read_log(path))
    turns = Rotation.from_rotvec(TIMES[:, None] * SPIN)
    data = read(text("", TIMES, PLACES, turns.as_quat(), separator=" "))
    assert_allclose(data.poses[0, :, :3, :3], turns.as_matrix(), atol=1e-12)
    for quaternions in (XYZW, turns.as_quat(scalar_first=True)):
        with pytest.raises(ValueError, match=f'columns="{TUM}"'):
            read(text("", TIMES, PLACES, quaternions, separator=" "))


def test_euroc_uses_neither_world_velocity_nor_bias():
    names = [f"p_RS_R_{a} [m]" for a in "xyz"] + [f"q_RS_{a} []" for a in "wxyz"]
    names += [f"v_RS_R_{a} [m s^-1]" for a in "xyz"] + [f"b_w_RS_S_{a} [rad s^-1]" for a in "xyz"]
    header = ", ".join(["#timestamp", *names])
    assert_screw(read(text(header, NANOSECONDS, PLACES, WXYZ, RATES, RATES)))


@pytest.mark.parametrize("label", ["Heading (deg)", "yaw [°]", "theta"])
def test_a_heading_that_wraps_around(label):
    angle = 3 + 2 * TIMES
    heading = np.angle(np.exp(1j * angle), deg=label != "theta")
    circle = 50 * np.c_[np.sin(angle), -np.cos(angle)]
    data = read(text(f"Time (s), X (cm), Y (cm), {label}", TIMES, circle, heading))
    assert data.group == llpnn.SE2()
    assert_allclose(data.velocities[0], np.tile([1, 0, 2], (20, 1)), atol=1e-8)


def test_rates_with_a_quaternion_are_both_kept():
    data = read(text("t,qw,qx,qy,qz,wx,wy,wz", TIMES, WXYZ, RATES))
    assert_rates(data)
    assert data.derived is None


@pytest.mark.parametrize(
    "columns",
    [
        {"time [ms]": "clock", "rates [deg/s]": ["a", "b", "c"]},
        {"t": "clock [ms]", "gyro": (["A", "B", "C"], "deg/s")},
        {"time": 0, "angular_velocity": range(1, 4), "time_unit": "ms", "rate_unit": "deg/s"},
        {"time": "clock", "wx": "a", "wy": "b", "wz": "c", "units": {"t": "ms", "rates": "°/s"}},
        {"clock": "time (ms)", "a": "wx", "b": "wy", "c": "wz", "units": "deg/s"},
        ["time_ms", "wx [deg/s]", "wy [deg/s]", "wz [deg/s]"],
        "t[ms] wx[dps] wy[dps] wz[dps]",
    ],
)
def test_spellings_of_columns(columns):
    assert_rates(read(text("clock,a,b,c", 1000 * TIMES, np.degrees(RATES)), columns=columns))


def test_columns_find_a_unit_inside_a_name():
    names = [f"bodyRate_deg_s_{axis}" for axis in ("Roll", "Pitch", "Yaw")]
    content = text(",".join(["time", *names]), TIMES, np.degrees(RATES))
    assert_rates(read(content, columns={"rates": names}))


@pytest.mark.parametrize(
    ("key", "values"),
    [
        ("quaternion_wxyz", WXYZ),
        ("xyzw", XYZW),
        ("euler [deg]", TURNS.as_euler("xyz", degrees=True)),
        ("rotation", TURNS.as_matrix().reshape(20, 9)),
    ],
)
def test_columns_of_a_file_without_a_header(key, values):
    columns = {"time": 0, "position [mm]": [1, 2, 3], key: range(4, 4 + values.shape[1])}
    assert_screw(read(text("", TIMES, 1000 * PLACES, values), columns=columns))


@pytest.mark.parametrize("hidden", ["0.1,,,", "0.1,NaN,NaN,NaN", ",,,", ""])
def test_a_hidden_marker_cuts_the_log(hidden):
    with pytest.warns(UserWarning, match="Cut at 1 gap.*0.090 to 0.110"):
        data = read(with_line(GYRO, 12, hidden))
    assert_allclose(np.concatenate(data.velocities), np.delete(RATES, 10, axis=0))
    assert list(map(len, data.times)) == [10, 9]


def test_a_gap_is_cut_but_jitter_is_not():
    jitter = np.cumsum(np.resize([1, 1, 21, 1, 2], 20)) / 1000
    assert len(read(text(PHYPHOX, jitter, RATES))) == 1
    with pytest.warns(UserWarning, match="gap"):
        data = read(text("t,qx,qy,qz,qw", TIMES + 12 * (TIMES > 0.095), XYZW))
    assert_allclose(data.velocities, np.tile(SPIN, (2, 10, 1)), atol=1e-8)


def test_a_repeated_time_keeps_its_first_row():
    with pytest.warns(UserWarning, match="repeated"):
        assert_rates(read(GYRO.replace("\n0.1,", "\n0.09,7,7,7\n0.1,")))


@pytest.mark.parametrize("tail", ["0.2,1.56", "0.2,1.56,-1.15,3.9", "0.2,1.56,-1.15,-"])
def test_a_truncated_last_line_is_left_out(tail):
    with pytest.warns(UserWarning, match="line 21"):
        data = read(text(PHYPHOX, TIMES[1:], RATES[1:]) + tail)
    assert_allclose(data.velocities, [RATES[1:]])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        (PHYPHOX, "no rows"),
        (GYRO.replace("Gyroscope", "Acceleration").replace("rad/s", "m/s^2"), "accelerometer"),
        (text("clock,a,b,c", TIMES, RATES), r"\['clock', 'a', 'b', 'c'\].*columns="),
        (text("", TIMES, PLACES, XYZW), "no header.*columns="),
        (text("a b c d e f g h", TIMES, PLACES, XYZW, separator=" "), "header is"),
        (text("t,x,y,z", TIMES, RATES), "columns="),
        (text("t,x,y,z,yaw", TIMES, RATES, TIMES), "columns="),
        (text("t,x,y,qx,qy,qz,qw", TIMES, PLACES[:, :2], XYZW), r"found for \['z'\]"),
        (text("t,wx,wy,wz,gyro x", TIMES, RATES, TIMES), "could each be"),
        (text("t,wx,wy,wz", 10 * np.arange(20), RATES), "time_unit"),
        (text("t,wx,wy,wz", 1001.3 * TIMES, RATES), "time_unit"),
        (text("t,wx,wy,wz", 17 * 10**11 + 10**7 * np.arange(20), RATES), "time_unit"),
        (text("t,wx,wy,wz", TIMES, 0 * RATES + 57.3), "rates_unit"),
        (text("t,gx,gy,gz", TIMES, (8 * RATES).round()), "Raw counts"),
        (text("All in degrees\nt,wx,wy,wz", TIMES, RATES), "rates_unit"),
        (text("x in mm, y in cm\nt,x,y,theta", TIMES, PLACES), "position_unit"),
        (text("Low-pass frequency 20 Hz\nwx,wy,wz", RATES), "rate=100"),
        (text("t,wx,wy,wz", [f"0{1 + i // 9}/02/24 9:05:07" for i in range(20)], RATES), "Line 2"),
        (text("t,q0,q1,q2,q3", TIMES, WXYZ), "quaternion_wxyz"),
        ("PK\3\4\0\0", "damaged"),
        (text("t,wx,wy,wz", TIMES, np.degrees(RATES)), "degrees or radians"),
        (text("t,x,y,heading", TIMES, PLACES[:, :2], 900 * TIMES), "degrees or radians"),
        (text("t,qx,qy,qz,qw", TIMES, 2 * XYZW), "line 2 has length 2"),
        (text("t,wx,wy,wz", TIMES.round(1), RATES), "rounded"),
        (GYRO.replace("rad/s", "counts"), "not a known unit"),
        (GYRO.replace(".", ","), "decimal commas"),
        (with_line(GYRO, 5, "0.03,1,oops,3"), "Line 5, column 3 holds 'oops'"),
        (with_line(GYRO, 5, "0.03,1,inf,3"), "Line 5"),
        (with_line(GYRO, 5, "0.03,1,5,2,3"), "Line 5"),
        (GYRO + text("", TIMES, RATES), "backwards at line 22"),
        ("\0".join(GYRO), "UTF-8"),
    ],
    ids=count(),
)
def test_refusals_name_the_cause(content, cause):
    with pytest.raises(ValueError, match=cause):
        read(content)


def test_an_unclear_quaternion_order_is_refused():
    with pytest.raises(ValueError, match="quaternion_wxyz"):
        read(text("t,q0,q1,q2,q3", TIMES, WXYZ), columns={"quaternion": [1, 2, 3, 4]})


def test_only_its_name_makes_a_sensor_logger_file_a_gyroscopes(tmp_path):
    for name in ("Gyroscope", "Accelerometer", "run 1"):
        (tmp_path / f"{name}.csv").write_text(SENSOR_LOGGER)
    assert_rates(llpnn.read_log(tmp_path / "Gyroscope.csv"))
    with pytest.raises(ValueError, match="is from an accelerometer"):
        llpnn.read_log(tmp_path / "Accelerometer.csv")
    with pytest.raises(ValueError, match="Nothing says.*columns="):
        llpnn.read_log(tmp_path / "run 1.csv")
    assert_rates(read(SENSOR_LOGGER, columns={"rates [rad/s]": ["x", "y", "z"]}))


@pytest.mark.parametrize("limit", ["MAX_ROWS", "MAX_BYTES"])
def test_the_size_limit(monkeypatch, limit):
    monkeypatch.setattr(files, limit, 10)
    with pytest.raises(ValueError, match="limit"):
        read(GYRO)


def test_a_title_with_a_known_word_is_not_taken_for_an_unknown_header():
    text = "Turntable, second try\nclock;a;b;c\n0;90,0;0,0;1,5\n10;90,5;0,2;1,4\n20;91,0;0,4;1,3\n"
    with pytest.raises(ValueError, match="(?s)clock.*columns="):
        llpnn.read_log(io.StringIO(text))


def test_motive_with_millimetres_in_its_title_and_a_marker():
    header = [
        "Format Version,1.23,Capture Frame Rate,200.0,Export Frame Rate,100.0,Total Frames,40,"
        "Total Exported Frames,20,Length Units,Millimeters",
        "",
        ",Type" + 7 * ",Rigid Body" + 3 * ",Rigid Body Marker",
        ",ID" + 10 * ",1",
        "," + 4 * ",Rotation" + 6 * ",Position",
        "Frame,Time (Seconds),X,Y,Z,W,X,Y,Z,X,Y,Z",
    ]
    content = text("\n".join(header), range(20), TIMES, XYZW, 1000 * PLACES, RATES)
    assert_screw(read(content))
    assert_screw(read(content, columns={"position": [6, 7, 8], "quaternion_xyzw": [2, 3, 4, 5]}))
    assert_screw(read(content, columns={"time": None}))


def vicon(section):
    def head(name, labels, units):
        return f"{name}\n100\n,,Subject:box,,\nFrame,Sub Frame,{labels}\n,,{units}"

    frames = np.arange(1, 21), np.zeros(20)
    markers = text(head("Trajectories", "X,Y,Z", "mm,mm,mm"), *frames, RATES)
    header = head(section, "RX,RY,RZ,TX,TY,TZ", "deg,deg,deg,mm,mm,mm")
    body = text(header, *frames, TURNS.as_rotvec(degrees=True), 1000 * PLACES)
    return f"{markers}\n{body}\n{markers}"


def test_vicon_states_its_rate_and_has_several_sections():
    for newline in ("\n", "\r\n", "\r"):
        assert_screw(read(vicon("Segments").replace("\n", newline)))
    with pytest.raises(ValueError, match="Segments: Line 34, column 3"):
        read(with_line(vicon("Segments"), 34, "3,0,oops,0,0,0,0,0"))
    with pytest.raises(ValueError, match="rotation_vector"):
        read(vicon("Objects"))
    named = {"rotation_vector": ["RX", "RY", "RZ"], "position": ["TX", "TY", "TZ"]}
    assert_screw(read(vicon("Objects"), columns=named))


def test_kitti_needs_a_rate():
    content = text("", np.dstack([TURNS.as_matrix(), PLACES]), separator=" ")
    assert_screw(read(content, rate=100))
    with pytest.raises(ValueError, match="rate=100"):
        read(content)


def test_ros_uses_the_time_of_measurement():
    names = [f"pose.pose.position.{a}" for a in "xyz"]
    names += [f"pose.pose.orientation.{a}" for a in "xyzw"]
    header = ",field.".join(["%time", "header.seq", "header.stamp", "header.frame_id", *names])
    received, measured = NANOSECONDS + np.arange(20) ** 4, 10**7 * np.arange(20)
    assert_screw(read(text(header, received, range(20), measured, ["odom"] * 20, PLACES, XYZW)))


def test_a_bare_w_marks_a_quaternion():
    data = read(text("Time (s),W,X,Y,Z", TIMES, WXYZ))
    assert_allclose(data.poses[0], TURNS.as_matrix(), atol=1e-12)


@pytest.mark.parametrize("quaternion", ["rotation", [4, 5, 6, 7]])
def test_a_calendar_past_midnight_and_a_quaternion_under_one_name(quaternion):
    dates = pd.Timestamp("2023-12-31 23:59:59.9") + pd.to_timedelta(10 * np.arange(20), "ms")
    content = text("time,x,y,z,rotation,,,", list(map(str, dates)), PLACES, WXYZ)
    assert_screw(read(content, columns={"quaternion_wxyz": quaternion}))
    with pytest.raises(ValueError, match=r"quaternion_wxyz.: \[4, 5, 6, 7\]"):
        read(content)


def test_packet_numbers_may_be_shared_with_other_sensors():
    assert_rates(read(text("Packet number,wx,wy,wz", 3 * np.arange(20) // 2, RATES), rate=100))


@pytest.mark.filterwarnings("ignore:.*(lost rows|incomplete)")
@pytest.mark.parametrize(
    "content",
    [
        text("Frame,wx,wy,wz", *(np.delete(x, 10, axis=0) for x in (np.arange(20), RATES))),
        text("Packet,wx,wy,wz", *(np.delete(x, 10, axis=0) for x in (np.arange(20), RATES))),
        with_line(text("wx,wy,wz", RATES), 12, "NaN,NaN,NaN"),
    ],
    ids=["frame", "packet", "row"],
)
@pytest.mark.filterwarnings("ignore:.*Cut at")
def test_a_lost_sample_does_not_shift_the_later_ones(content):
    assert_allclose(np.concatenate(read(content, rate=100).times), np.delete(TIMES, 10))


def test_a_rate_that_cannot_take_effect_is_refused():
    with pytest.raises(ValueError, match="no clock, but 'Time"):
        read(GYRO, rate=100)
    with pytest.raises(ValueError, match="positive"):
        read(GYRO, rate=0)
    assert_rates(read(text(PHYPHOX, TIMES.round(1), RATES), rate=100, columns={"time": None}))


@pytest.mark.parametrize(
    "columns",
    [
        {"time_unit": "250 us", "rates_unit": "1/16.384 deg/s"},
        {"time_unit": 250e-6, "rates_unit": np.radians(1 / 16.384)},
        {"time [1/4000 s]": 0, "rates [0.06103515625 deg/s]": [1, 2, 3]},
    ],
)
def test_raw_counts_take_a_scale(columns):
    header = "time,gyroADC[0],gyroADC[1],gyroADC[2]"
    content = text(header, 40 * np.arange(20), 16.384 * np.degrees(RATES))
    assert_rates(read(content, columns=columns))
    with pytest.raises(ValueError, match="Raw counts"):
        read(content)


def drive(header, *, forward=True):
    """A car on a left bend, with the heading that a compass gives."""
    angle = 3 + 2 * TIMES
    track = 0.5 * np.c_[np.sin(angle), -np.cos(angle)] * (1 if forward else -1)
    return text(header, TIMES, track, (90 - np.degrees(angle)) % 360)


@pytest.mark.parametrize(
    ("header", "columns"),
    [
        ("t,easting,northing,heading (deg)", None),
        ("t,x,y,compass_heading_deg", None),
        ("t,x,y,Heading (deg clockwise from north)", None),
        ("Headings are in degrees from north\nt,x,y,heading", None),
        ("t,x,y,heading", {"compass [deg]": "heading"}),
    ],
)
def test_a_compass_heading(header, columns):
    data = read(drive(header), columns=columns)
    assert_allclose(data.velocities[0], np.tile([1, 0, 2], (20, 1)), atol=1e-8)


@pytest.mark.parametrize("forward", [True, False])
def test_a_heading_that_may_be_a_compasss_is_refused(forward):
    with pytest.raises(ValueError, match="compass"):
        read(drive("t,x,y,heading (deg)", forward=forward))


@pytest.mark.parametrize(
    "row", ["0.08,1,2,3", "0.0,1,2,3", "0.09,1,2,3", "77,1,2,3", "#DIV/0!,1,2,3", ",1,2,3"]
)
def test_one_row_with_a_bad_time_loses_only_itself(row):
    with pytest.warns(UserWarning, match="Left out 1 .*line 12"):
        data = read(with_line(GYRO, 12, row))
    assert_allclose(data.velocities, [np.delete(RATES, 10, axis=0)])


def test_a_row_of_spreadsheet_errors_is_reported():
    with pytest.warns(UserWarning, match="incomplete.*line 12"):
        read(with_line(GYRO, 12, "#DIV/0!,#VALUE!,#N/A,#REF!"))


@pytest.mark.parametrize("holds", [[8], [1, 2], [3, 4, 2]])
def test_a_held_reading_counts_once(holds):
    counts = np.resize(holds, 20)
    times = np.concatenate([t + np.arange(n) / 1000 for t, n in zip(TIMES, counts, strict=True)])
    content = text("time,gFx,wx,wy,wz", times, np.sin(times), np.repeat(RATES, counts, axis=0))
    with pytest.warns(UserWarning, match="held"):
        assert_rates(read(content))


def test_steady_or_rounded_readings_are_not_held():
    times = np.arange(500) / 1000
    for rates in (np.tile(SPIN, (500, 1)), np.sin(times[:, None] * [1, 2, 3]).round(2)):
        assert read(text(PHYPHOX, times, rates)).times.shape == (1, 500)


def archive(**members):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as file:
        for name, content in members.items():
            file.writestr(f"{name}.csv", content)
    return io.BytesIO(packed.getvalue())


def test_the_motion_in_an_archive_is_found(tmp_path, monkeypatch):
    members = {"meta/device": "property,value\nversion,1.1", "Raw Data": GYRO}
    (tmp_path / "toss.zip").write_bytes(archive(**members).read())
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    assert_rates(llpnn.read_log("~/toss.zip"))
    assert_rates(llpnn.read_log(archive(Accelerometer=SENSOR_LOGGER, Gyroscope=SENSOR_LOGGER)))
    with pytest.raises(ValueError, match="accelerometer"):
        llpnn.read_log(archive(Accelerometer=SENSOR_LOGGER, Metadata="version\n3"))


def test_several_motions_need_a_part():
    members = {"Gyroscope": SENSOR_LOGGER, "Orientation": text("t,qx,qy,qz,qw", TIMES, XYZW)}
    with pytest.raises(ValueError, match="part='Gyroscope.csv'"):
        llpnn.read_log(archive(**members))
    assert_rates(llpnn.read_log(archive(**members), part="gyroscope"))
    with pytest.raises(ValueError, match="single table"):
        read(GYRO, part="Gyroscope")


def test_a_workbook(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "toss.xlsx") as workbook:
        pd.DataFrame({"property": ["version"]}).to_excel(workbook, sheet_name="Metadata Device")
        frame = pd.read_csv(io.StringIO(GYRO))
        frame.to_excel(workbook, sheet_name="Raw Data", index=False, startrow=2, startcol=1)
    assert_rates(llpnn.read_log(path))


def test_the_size_limit_holds_for_what_an_archive_unpacks_to(monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 10_000)
    with pytest.raises(ValueError, match="limit"):
        llpnn.read_log(archive(big=GYRO + " " * 10_000))


def test_an_open_file_takes_little_memory(tmp_path):
    (path := tmp_path / "toss.csv").write_text(GYRO)
    tracemalloc.start()
    with path.open("rb") as file:
        llpnn.read_log(file)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**8


@pytest.mark.parametrize("own_rows", [False, True])
def test_a_slow_tracker_beside_a_gyroscope_gives_missing_samples(own_rows):
    table = pd.DataFrame(np.column_stack([TIMES, RATES]), columns=["time", "wx", "wy", "wz"])
    slow = pd.DataFrame(XYZW[::5], columns=["qx", "qy", "qz", "qw"]).assign(time=TIMES[::5])
    if own_rows:
        table = pd.concat([table, slow]).sort_values("time")
    else:
        table = table.merge(slow, how="left")
    data = llpnn.read_log(io.StringIO(table.to_csv(index=False)))
    assert_allclose(data.velocities[0], RATES)
    assert_allclose(data.poses[0, ::5], TURNS[::5].as_matrix(), atol=1e-12)
    assert np.isnan(data.poses[0, :, 0, 0]).sum() == 16
