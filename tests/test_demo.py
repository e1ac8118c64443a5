from thalweg import demo


def test_the_demo_recovers_its_parameters_with_error_bars(capsys):
    result = demo.main()
    for name, truth in demo.TRUTH.items():
        assert abs(result.x[name] - truth) < 3 * result.x_err[name] < 0.3 * truth
    assert result.nfev == demo.RUNS and not result.posterior.poor
    printed = capsys.readouterr()
    assert printed.out.count("±") == 5 and printed.out.count("95% interval") == 3
    assert not printed.err
