"""SuperModelingFactory and imbalanced-learn on the work that benchmarks/sampling.py times."""

import pandas as pd

from benchmarks.harness import timed


def scan(columns):
    from Modeling_Tool import select_sample_seed

    loans = pd.DataFrame(columns)
    loans["part"] = 1 + loans.pop("oot")
    return timed(lambda: select_sample_seed(loans, "part", "pd", "bad"))[0]


def adapt(method, train, target):
    from Modeling_Tool import DistributionAdaptation

    adaptation = DistributionAdaptation(method)
    seconds, _ = timed(lambda: adaptation.fit(pd.DataFrame(train), pd.DataFrame(target)))
    return seconds, adaptation.get_weights()


def balance(method, X, y, repeats):
    from imblearn import over_sampling, under_sampling

    sampler = {
        "undersample": under_sampling.RandomUnderSampler(random_state=0),
        "oversample": over_sampling.RandomOverSampler(random_state=0),
        "smote": over_sampling.SMOTE(random_state=0),
        "nearmiss": under_sampling.NearMiss(),
        "tomek": under_sampling.TomekLinks(),
        "enn": under_sampling.EditedNearestNeighbours(),
    }[method]
    frame, bad = pd.DataFrame(X).add_prefix("x"), pd.Series(y)
    seconds, (resampled, _) = timed(lambda: sampler.fit_resample(frame, bad), repeats)
    return seconds, resampled["x0"].to_numpy()


def split(columns):
    from Modeling_Tool import SampleSplitter, StratifiedSampler

    loans = pd.DataFrame(columns)
    splitter, sampler = SampleSplitter(random_state=0), StratifiedSampler(random_state=0)
    return [
        timed(lambda: splitter.split_df(loans, "bad"), 3)[0],
        timed(lambda: sampler.sample(loans, "bad", sample_frac=0.1), 3)[0],
    ]
