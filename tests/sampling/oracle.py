"""Each sampler, written from its definition in NumPy. A dropped token has a logit of -inf."""

from collections import Counter

import numpy as np


def softmax(logits):
    weights = np.exp(logits - logits.max())
    return weights / weights.sum()


def _keep(logits, tokens):
    kept = np.full_like(logits, -np.inf)
    kept[tokens] = logits[tokens]
    return kept


def _ranked(logits):
    return np.argsort(-logits, kind="stable")[: np.isfinite(logits).sum()]


def _keep_first(logits, count, stage):
    return _keep(logits, _ranked(logits)[: max(count, stage.get("minKeep", 0), 1)])


def _entropy(probabilities):
    present = probabilities[probabilities > 0]
    return -(present * np.log(present)).sum()


def _recent(history, last_n):
    return history if last_n < 0 else history[max(0, len(history) - last_n) :]


def logit_bias(logits, stage, history):
    biased = logits.copy()
    for entry in stage["logitBias"]:
        biased[entry["token"]] += entry["bias"]
    return biased


def top_k(logits, stage, history):
    return _keep_first(logits, stage["topK"], {}) if stage["topK"] > 0 else logits


def top_p(logits, stage, history):
    reached = np.cumsum(softmax(logits)[_ranked(logits)])
    return _keep_first(logits, np.searchsorted(reached, stage["topP"]) + 1, stage)


def min_p(logits, stage, history):
    return _keep_first(logits, (logits >= logits.max() + np.log(stage["minP"])).sum(), stage)


def top_n_sigma(logits, stage, history):
    floor = logits.max() - stage["topNSigma"] * logits[np.isfinite(logits)].std()
    return np.where(logits >= floor, logits, -np.inf)


def typical(logits, stage, history):
    probabilities, tokens = softmax(logits), _ranked(logits)
    tokens = tokens[np.argsort(abs(-np.log(probabilities[tokens]) - _entropy(probabilities)))]
    count = np.searchsorted(np.cumsum(probabilities[tokens]), stage["typP"], side="right") + 1
    return _keep(logits, tokens[: max(count, stage.get("minKeep", 0))])


def tail_free(logits, stage, history):
    curvature = abs(np.diff(softmax(logits)[_ranked(logits)], 2))
    if not len(curvature):
        return logits
    past = np.flatnonzero(np.cumsum(curvature) / curvature.sum() > stage["tfsZ"])
    past = past[past >= max(1, stage.get("minKeep", 0))]
    return _keep_first(logits, past[0], {}) if len(past) else logits


def xtc(logits, stage, history):
    """With xtcProbability 1."""
    choices = (softmax(logits) >= stage["xtcThreshold"]).sum()
    rest = _ranked(logits)[max(choices - 1, 0) :]
    return _keep(logits, rest) if len(rest) >= stage.get("minKeep", 0) else logits


def temperature(logits, stage, history):
    return logits / stage["temp"] if stage["temp"] > 0 else _keep_first(logits, 1, {})


def temperature_ext(logits, stage, history):
    count = np.isfinite(logits).sum()
    if count == 1:
        return logits
    low = max(0, stage["temp"] - stage["dynatempRange"])
    high = stage["temp"] + stage["dynatempRange"]
    disorder = _entropy(softmax(logits)) / np.log(count)
    return logits / (low + (high - low) * disorder ** stage["dynatempExponent"])


def penalties(logits, stage, history):
    penalized, repeat = logits.copy(), stage.get("penaltyRepeat", 1)
    for token, count in Counter(_recent(history, stage.get("penaltyLastN", 64))).items():
        penalized[token] *= 1 / repeat if logits[token] > 0 else repeat
        penalized[token] -= count * stage.get("penaltyFreq", 0) + stage.get("penaltyPresent", 0)
    return penalized


def dry(logits, stage, history, breaker=None):
    recent = _recent(history, stage.get("dryPenaltyLastN", -1))
    longest = Counter()
    for end in range(1, len(recent)):
        length = 0
        while length < end and recent[end - 1 - length] == recent[-1 - length] != breaker:
            length += 1
        longest[recent[end]] = max(longest[recent[end]], length)
    penalized, allowed = logits.copy(), stage.get("dryAllowedLength", 2)
    for token, length in longest.items():
        if length >= allowed and token != breaker:
            penalized[token] -= stage["dryMultiplier"] * stage["dryBase"] ** (length - allowed)
    return penalized


def mirostat(logits, stage, mu):
    """The candidates that are drawn from, given the current bound on surprise."""
    probabilities = softmax(logits)[_ranked(logits)]
    if stage["mirostat"] == 2:
        return _keep_first(logits, (-np.log2(probabilities) <= mu).sum(), {})
    top = probabilities[:100]
    ranks = np.diff(np.log(np.arange(1, len(top) + 1)))
    zipf = (ranks * -np.diff(np.log(top))).sum() / (ranks**2).sum()
    count = ((zipf - 1) * 2**mu / (1 - len(logits) ** (1 - zipf))) ** (1 / zipf)
    return _keep_first(logits, int(count), {})


def adaptive_p(logits, stage, history):
    """At the first token, before any choice has moved the target."""
    distance = abs(softmax(logits) - stage["adaptiveTarget"]) / 0.3
    return np.where(np.isfinite(logits), 5 - 10 * distance**2 / (1 + distance), -np.inf)


def run_stack(logits, stack, history):
    logits = logits.astype(np.float64)
    for stage in stack:
        if stage["type"] == "mirostat":
            logits = mirostat(logits, stage, 2 * stage["mirostatTau"])
        elif stage["type"] != "dist":
            logits = globals()[stage["type"].replace("-", "_")](logits, stage, history)
    return logits


def assert_drawn_from(draws, probabilities):
    """Pearson's test at five standard deviations, with rare outcomes pooled."""
    observed = np.bincount(draws, minlength=len(probabilities))
    assert not observed[probabilities == 0].any()
    expected = probabilities * len(draws)
    common = expected >= 5
    observed = np.append(observed[common], observed[~common].sum())
    expected = np.append(expected[common], expected[~common].sum())
    statistic = ((observed - expected) ** 2 / np.maximum(expected, 1)).sum()
    assert statistic < len(expected) + 5 * np.sqrt(2 * len(expected))
