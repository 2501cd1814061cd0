import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vision_fs.numerics.bits import ByteTables, PackedBits, pack, sign_products, unpack, value_products

sizes = st.integers(1, 150)


@given(sizes, st.sampled_from([1, 2, 4, 8]))
def test_fields_fill_each_byte_from_its_low_end(m, width):
    fields = np.random.default_rng(m).integers(1 << width, size=(3, m))
    codes = pack(fields, width)
    for code, row in zip(codes, fields.tolist(), strict=True):
        number = sum(field << width * place for place, field in enumerate(row))
        assert code.tobytes() == number.to_bytes(-(-m * width // 8), "little")
    np.testing.assert_array_equal(unpack(codes, m, width), fields)


@given(sizes, st.slices(150).filter(lambda columns: (columns.step or 1) > 0))
def test_packed_bits_read_and_multiply_as_signs(m, columns):
    signs = np.random.default_rng(m).choice([-1, 1], (9, m))
    codes = pack(signs > 0)
    np.testing.assert_array_equal(PackedBits(codes, m).read(slice(2, 7), columns), signs[2:7, columns])
    np.testing.assert_array_equal(sign_products(codes[:4], codes, m), signs[:4] @ signs.T)
    values = np.random.default_rng(0).normal(size=(3, m))
    np.testing.assert_allclose(value_products(values, codes), values @ signs.T, atol=1e-4)


@pytest.mark.parametrize("width", [1, 2, 4, 8])
@pytest.mark.parametrize("sums", [1, 2, 3, 16])
def test_byte_tables_add_up_the_terms_of_the_fields(width, sums):
    rng = np.random.default_rng(0)
    fields, terms = rng.integers(1 << width, size=(2100, 77)), rng.normal(size=(77, 1 << width, sums))
    codes = pack(fields, width)
    expected = terms[np.arange(77), fields].sum(axis=1)
    np.testing.assert_allclose(ByteTables(terms)(codes), expected, atol=1e-4)
    if width < 8:
        codes[:, -1] |= 0x80
        np.testing.assert_allclose(ByteTables(terms)(codes), expected, atol=1e-4, err_msg="padding counted")
