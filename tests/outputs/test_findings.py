"""The folder that a check writes."""

import pandas as pd
import pytest

from bayesbed.outputs.findings import Findings


def test_an_interrupted_folder_can_be_written_again(tmp_path):
    def interrupted():
        raise KeyboardInterrupt

    tables = {"scores": pd.DataFrame({"score": [1.0]})}
    with pytest.raises(KeyboardInterrupt):
        Findings(tables, {}, {"plot": interrupted}, ["First."], simulated=False).save(tmp_path / "check")
    Findings(tables, {}, {}, ["Second."], simulated=False).save(tmp_path / "check")
    assert (tmp_path / "check" / "verdict.txt").read_text() == "Second.\n"
