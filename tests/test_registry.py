"""Method strings."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vision_fs import registry
from vision_fs.errors import VfsError
from vision_fs.registry import Method, parse_method

NAMES = st.sampled_from([*registry.built_in("selector"), *registry.built_in("codec")])
VALUES = st.one_of(st.integers().map(str), st.floats(-1e30, 1e30).map(str), st.sampled_from(["none", "a-b"]))
METHODS = st.builds(
    Method,
    NAMES,
    st.dictionaries(st.sampled_from(["bins", "max_rows", "l1_ratio"]), VALUES),
    st.none() | st.sampled_from(registry.QUANTISERS),
)


@given(METHODS)
def test_a_method_survives_printing_in_any_case_and_spacing(method):
    assert parse_method(str(method)) == method
    assert parse_method(" " + str(method).upper().replace(",", " , ").replace("_", "-")) == method


@given(st.text("mi:=,+1.e-bt ", max_size=12) | st.text(max_size=8))
def test_any_text_is_parsed_or_refused_in_one_line(text):
    try:
        method = parse_method(text)
    except VfsError as error:
        assert "\n" not in str(error)
    else:
        assert parse_method(str(method)) == method


@given(st.integers(2, 200), st.floats(1e-20, 1e20))
def test_options_arrive_with_their_types(bins, threshold):
    selector = parse_method(f"fcbf:bins={bins},threshold={threshold!r}").build()
    assert (selector.bins, type(selector.bins), selector.threshold) == (bins, int, threshold)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("mrm", "Did you mean 'mrmr'"),
        ("mi+sing", "Did you mean 'sign'"),
        ("mi:bin=3", "Did you mean 'bins'"),
        ("mi:bins=2.5", "a whole number"),
        ("mi:bins=3,bins=4", "twice"),
        ("mi:bins", "Cannot read"),
    ],
)
def test_mistakes_name_the_way_out(text, message):
    with pytest.raises(VfsError, match=message):
        parse_method(text).build()
