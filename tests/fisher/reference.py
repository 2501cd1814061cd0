"""Literal transcriptions of the mixture's and the Fisher vector's formulas."""

import numpy as np
from scipy.special import logsumexp, softmax
from scipy.stats import norm


def log_joint(x, weights, means, variances):
    return np.log(weights) + norm.logpdf(x[:, None], means, np.sqrt(variances)).sum(axis=2)


def log_likelihood(x, weights, means, variances):
    return logsumexp(log_joint(x, weights, means, variances), axis=1).mean()


def fisher_vector(x, weights, means, variances, improved=True):
    q = softmax(log_joint(x, weights, means, variances), axis=1)[:, :, None]
    z = (x[:, None] - means) / np.sqrt(variances)
    u = (q * z).mean(axis=0) / np.sqrt(weights)[:, None]
    v = (q * (z**2 - 1)).mean(axis=0) / np.sqrt(2 * weights)[:, None]
    vector = np.r_[u.ravel(), v.ravel()]
    return improve(vector) if improved else vector


def improve(vector):
    rooted = np.sign(vector) * np.sqrt(abs(vector))
    return rooted / np.linalg.norm(rooted)


def cosine(a, b):
    return a @ b / np.linalg.norm(a) / np.linalg.norm(b)
