"""The examples run as a user runs them, and print R's figures."""

import runpy
from pathlib import Path

import pytest
from fresh_process import output_of

EXAMPLES = Path(__file__).parent.parent / "examples"


def test_insurance_claims():
    text = " ".join(output_of(EXAMPLES / "insurance_claims.py").split())
    # From R: glm(Claims ~ District + Group + Age + offset(log(Holders)), poisson, Insurance)
    assert "Null deviance: 236.259 on 63 df" in text
    assert "Residual deviance: 51.42003 on 54 df" in text
    assert "factor(District)[T.4] 1.264 1.120 1.426" in text
    assert "with age 54 51.42 3 84.87" in text


@pytest.mark.parametrize(
    ("name", "from_r"),
    [
        # glm with confint.default, and drop1
        ("presence_absence", ["log2(distance) 0.593 0.436 0.806", "1 12.3 0.000465"]),
        # The AIC of glm, glm.nb and zeroinfl, and the last one's ratios
        (
            "overdispersed_counts",
            ["36665.2", "24481.0", "24357.3", "chronic 1.164 1.136 1.192", "0.211 0.139 0.322"],
        ),
        # anova and emmeans
        ("proportions", ["Species 1 53.6 2.45e-13", "B 0.117 0.015 0.090 0.151"]),
    ],
)
def test_worked_example(name, from_r, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
    text = " ".join(capsys.readouterr().out.split())
    assert [figures for figures in from_r if figures not in text] == []
    assert (tmp_path / f"{name}.png").read_bytes().startswith(b"\x89PNG")
    page = " ".join((EXAMPLES.parent / "docs" / "examples.md").read_text("utf-8").split())
    assert text in page
