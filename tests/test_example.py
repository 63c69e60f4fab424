"""The example runs as a user runs it, and prints R's figures."""

from pathlib import Path

from fresh_process import output_of

EXAMPLES = Path(__file__).parent.parent / "examples"


def test_insurance_claims():
    text = " ".join(output_of(EXAMPLES / "insurance_claims.py").split())
    # From R: glm(Claims ~ District + Group + Age + offset(log(Holders)), poisson, Insurance)
    assert "Null deviance: 236.259 on 63 df" in text
    assert "Residual deviance: 51.42003 on 54 df" in text
    assert "factor(District)[T.4] 1.264 1.120 1.426" in text
    assert "with age 54 51.42 3 84.87" in text
