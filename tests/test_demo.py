from thalweg import demo


def test_the_demo_recovers_its_rates_with_error_bars(capsys):
    result = demo.main()
    for name, rate in demo.TRUTH.items():
        assert abs(result.x[name] - rate) < 3 * result.x_err[name] < 0.1 * rate
    printed = capsys.readouterr()
    assert printed.out.count("±") == 3
    assert not printed.err
