"""16-bit floats on a CPU without instructions for them."""

from processes import python


def test_every_value_and_every_tie_converts_as_in_numpy():
    code = """
        import ml_dtypes
        def stored(values):
            n = len(values)
            return sa.assemble([[0, n], np.arange(n)], values, shape=(n,), format="csf")
        def check(found, expected):
            is_nan = expected != expected
            assert (is_nan == (found.values != found.values)).all()
            assert found.values[~is_nan].tobytes() == expected[~is_nan].tobytes()
        np.seterr(all="ignore")
        halves = np.arange(1 << 16, dtype="u2").view("f2")
        for wide in ("f4", "f8"):
            check(stored(halves).astype(wide), halves.astype(wide))
            ties = np.append((halves[1:].astype(wide) + halves[:-1]) / 2, np.array([65520, 1e30, 1e-40], wide))
            near = np.concatenate([halves, ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf)])
            check(stored(near).astype("f2"), near.astype("f2"))
        check(stored(halves) * np.float16(0.3), halves * np.float16(0.3))
        numbers = np.arange(-70_000, 70_000)
        check(stored(numbers).astype("f2"), numbers.astype("f2"))

        scale = sa.compile('''func.func @f(%x: f32, %y: f64) -> f32 {
            %a = arith.truncf %x : f32 to bf16  %b = arith.truncf %y : f64 to bf16
            %c = arith.mulf %a, %b : bf16  %d = arith.extf %c : bf16 to f32  return %d : f32 }''').f
        for x, y in np.random.default_rng(0).normal(size=(200, 2)).astype("f4").tolist():
            assert scale(x, y) == float(ml_dtypes.bfloat16(x) * ml_dtypes.bfloat16(y))
        print("right")
    """
    assert python(code, SPARSA_DISABLE_FEATURES="f16c avx fma") == ["right"]
