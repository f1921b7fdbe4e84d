import subprocess
import sys


def test_scoring_a_file_loads_neither_scikit_learn_nor_scipy():
    script = (
        "import sys, credit_assets.models.score_file, credit_assets.models.export;"
        "print(sorted({'sklearn', 'scipy'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
