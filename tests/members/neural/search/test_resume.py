import pandas as pd
import pytest

import bayesbed
from bayesbed.members.neural.search.checkpoint import Checkpoint


@pytest.mark.parametrize(("out", "working"), [("scores", "scores.partial"), (".", "backtest.partial")])
def test_an_interrupted_backtest_resumes(wards, small_file, cli, tmp_path, monkeypatch, out, working):
    wards.to_csv("beds.csv", index=False)
    options = {"train_end": "2023-12-20", "every": 4, "refit_every": 1, "spec": small_file}
    settings = {"networks.kinds": ["tdnn"], "search.draws": 2}
    arguments = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    arguments += ["--set=networks.kinds=[tdnn]", "--out", out]
    put = Checkpoint.put

    def interrupted(self, key, outcomes):
        put(self, key, outcomes)
        if len(list(self.folder.glob("*.npz"))) == 3:  # the first fit's search and refit, and the second's search
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Checkpoint, "put", interrupted)
        bayesbed.backtest("beds.csv", out=out, settings=settings, **options)
    assert (tmp_path / working).is_dir()
    code, _, errors = cli("backtest", "beds.csv", *arguments, "--seed", 5)
    assert code == 2 and "--restart" in errors
    code, _, errors = cli("backtest", "beds.csv", *arguments)
    assert code == 0 and errors.count("Resuming") == 3
    assert not (tmp_path / working).exists()
    whole = bayesbed.backtest("beds.csv", settings=settings, **options)
    pd.testing.assert_series_equal(pd.read_csv(f"{out}/summary.csv")["wis"], whole.summary["wis"], rtol=1e-4)
