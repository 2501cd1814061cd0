"""The supervised selectors, choosing 100 columns of warpPIE10P, of COIL20, or of a synthetic wide matrix.

The tables are standardised. For the information methods both sides get the same columns already cut into
bins, which the peers need; ours cuts them again, and that is timed. A slow peer is run on fewer picks or
columns and its time multiplied up in proportion, which understates it where its cost grows faster.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats
from scipy.io import loadmat
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import RFE, SequentialFeatureSelector, f_classif, r_regression
from sklearn.linear_model import lars_path
from sklearn.metrics import balanced_accuracy_score, mutual_info_score, normalized_mutual_info_score
from sklearn.model_selection import cross_val_predict
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

from benchmarks import Job, Race, require
from vision_fs import make_selector
from vision_fs.evaluation.splits import stratified_folds
from vision_fs.numerics.counts.binning import bin_edges
from vision_fs.numerics.scaling import standardise

K = 100
TABLES = ("warpPIE10P", "COIL20")
WIDE = "1,500 × 65,536"
PEER_COLUMNS = 2048  # Of the wide matrix, for a peer that would take minutes on all of them.


def load(data: Path, name: str) -> tuple[np.ndarray, np.ndarray]:
    if name == WIDE:
        rng = np.random.default_rng(0)
        X, y = rng.standard_normal((1500, 65536), np.float32), np.arange(1500) % 15
        X[:, :1000] += rng.standard_normal((15, 1000), np.float32)[y] / 2
        return X, y
    table = loadmat(data / "tabular" / f"{name}.mat")
    return standardise(np.asarray(table["X"], float)), np.unique(table["Y"].ravel(), return_inverse=True)[1]


def in_bins(X: np.ndarray) -> np.ndarray:
    return sum(edge < X for edge in bin_edges(X, 5)).astype(np.int32)


def ours(method: str, X: np.ndarray, y: np.ndarray, k: int = K, **options: Any) -> Callable[[], Any]:
    return lambda: make_selector(method, k=k, **options).fit(X, y)


def agree(found: Any, expected: Any, tolerance: float = 1e-6, what: str = "scores") -> str:
    error = np.abs(np.subtract(found, expected)).max() / np.abs(expected).max()
    return require(error <= tolerance, f"{what} within {error:.0e}")


def same_scores(selector: Any, scores: Any) -> str:
    return agree(selector.scores_, scores)


def ttest(X: np.ndarray, y: np.ndarray) -> Race:
    def welch(X: np.ndarray) -> np.ndarray:
        return np.abs(stats.ttest_ind(X[y % 2 == 0], X[y % 2 == 1], equal_var=False).statistic)

    exact = welch(X[:, :PEER_COLUMNS].astype(float))
    return Race(
        ours("ttest:welch=true", X, y % 2),
        lambda: welch(X),
        lambda s, _: agree(s.scores_[: len(exact)], exact),
    )


def fisher(X: np.ndarray, y: np.ndarray) -> Race:
    exact = f_classif(X[:, :PEER_COLUMNS].astype(float), y)[0] * y.max() / (len(y) - y.max() - 1)
    return Race(
        ours("fisher", X, y), lambda: f_classif(X, y), lambda s, _: agree(s.scores_[: len(exact)], exact)
    )


def pearson(X: np.ndarray, y: np.ndarray) -> Race:
    return Race(ours("pearson", X, y % 2), lambda: np.abs(r_regression(X, y % 2)), same_scores)


def auc(X: np.ndarray, y: np.ndarray) -> Race:
    def peer() -> np.ndarray:
        even, odd = X[y % 2 == 0], X[y % 2 == 1]
        return 0.5 + np.abs(stats.mannwhitneyu(even, odd).statistic / (len(even) * len(odd)) - 0.5)

    return Race(ours("auc", X, y % 2), peer, same_scores)


def gini(X: np.ndarray, y: np.ndarray) -> Race:
    def gain(x: np.ndarray) -> float:
        tree = DecisionTreeClassifier(max_depth=1).fit(x[:, None], y).tree_
        return tree.impurity[0] - tree.impurity[1:] @ tree.n_node_samples[1:] / len(y)

    return Race(ours("gini", X, y), lambda: [gain(x) for x in X.T], same_scores)


def chi2(X: np.ndarray, y: np.ndarray) -> Race:
    B, crosstab = in_bins(X), stats.contingency.crosstab
    return Race(
        ours("chi2", B, y),
        lambda: [stats.chi2_contingency(crosstab(b, y).count)[0] for b in B.T],
        same_scores,
    )


def mi(X: np.ndarray, y: np.ndarray) -> Race:
    from fast_select.mutual_information import calculate_mi_single_pair

    B = in_bins(X)
    return Race(
        ours("mi", B, y),
        lambda: [calculate_mi_single_pair(b, y, backend="cpu", unit="nat") for b in B.T],
        same_scores,
    )


def relieff(X: np.ndarray, y: np.ndarray, method: str = "relieff:neighbours=5", neighbours: int = 5) -> Race:
    from fast_select import ReliefF

    part = X[:, :PEER_COLUMNS].copy()
    peer = ReliefF(K, discrete_limit=2, n_neighbors=neighbours, backend="cpu", n_jobs=1)
    return Race(
        ours(method, X, y),
        lambda: peer.fit(part, y).feature_importances_,
        lambda _, scores: agree(ours(method, part, y)().scores_, scores, 1e-2),
        X.shape[1] / part.shape[1],
    )


def relief(X: np.ndarray, y: np.ndarray) -> Race:
    return relieff(X, y % 2, "relief", 1)


def same_picks(selector: Any, picks: Any) -> str:
    same = np.cumprod(selector.order_[: len(picks)] == picks).sum()
    return require(same == len(picks), f"the first {same} of {len(picks)} picks are the same")


def mrmr(X: np.ndarray, y: np.ndarray) -> Race:
    from fast_select import mRMR

    B = in_bins(X)
    return Race(ours("mrmr", B, y), lambda: mRMR(K, backend="cpu").fit(B, y).top_features_, same_picks)


def jmi(X: np.ndarray, y: np.ndarray) -> Race:
    from skfeature.function.information_theoretical_based import JMI

    def check(selector: Any, _: Any) -> str:
        first, second, last = selector.order_[[0, 1, K - 1]]
        levels = B.max() + 1
        pairs = [mutual_info_score(b * levels + B[:, first], y) for b in B.T]
        require(second == np.argmax(pairs), "the second pick is not the best")
        total = sum(mutual_info_score(B[:, last] * levels + B[:, s], y) for s in selector.order_[: K - 1])
        return agree(selector.scores_[last], total, what="last pick's sum, by scikit-learn,")

    B = in_bins(X)
    return Race(ours("jmi", B, y), lambda: JMI.jmi(B, y, mode="index", n_selected_features=3), check, K / 3)


def cmim(X: np.ndarray, y: np.ndarray) -> Race:
    from skfeature.function.information_theoretical_based import CMIM

    B = in_bins(X)
    return Race(
        ours("cmim", B, y), lambda: CMIM.cmim(B, y, mode="index", n_selected_features=3), same_picks, K / 3
    )


def fcbf(X: np.ndarray, y: np.ndarray) -> Race:
    from skfeature.function.information_theoretical_based import FCBF

    def check(selector: Any, _: Any) -> str:
        # Mutual information normalised by the mean entropy is the symmetric uncertainty.
        relevance = np.array([normalized_mutual_info_score(b, y) for b in B.T])
        survivors: list[int] = []
        for q in np.argsort(-relevance, kind="stable")[:300]:
            if all(normalized_mutual_info_score(B[:, p], B[:, q]) < relevance[q] for p in survivors):
                survivors.append(q)
        return same_picks(selector, survivors) + " as by scikit-learn's scores"

    B = in_bins(X)
    return Race(ours("fcbf", B, y), lambda: FCBF.fcbf(B[:, ::4], y), check, 4)


def cfs(X: np.ndarray, y: np.ndarray) -> Race:
    from fast_select import CFS

    def check(selector: Any, peer: Any) -> str:
        merit = selector.scores_[selector.order_[selector.size_ - 1]]
        return require(merit >= peer.merit_ * (1 - 1e-5), f"merit {merit:.5f} against {peer.merit_:.5f}")

    B = in_bins(X)
    return Race(ours("cfs", B, y), lambda: CFS(backend="cpu", n_jobs=1).fit(B, y), check)


def svm_rfe(X: np.ndarray, y: np.ndarray, step: float) -> Race:
    """The peer drops a tenth of all the columns a round, and ours `step` of those that are left.

    A step of 0.3 gives ours at least as many rounds. Our default, 0.1, gives about three times as many.
    """

    def check(selector: Any, peer: Any) -> str:
        require(selector.rounds_ >= peer.ranking_.max(), "fewer rounds than the peer")
        svm = LinearSVC(intercept_scaling=np.sqrt(K), dual=False).fit(selector.transform(X), y)
        weights = (svm.coef_**2).sum(axis=0)
        # Our SVM stops at a gradient of 0.03, and its weights are about that far off.
        error = np.linalg.norm(selector.scores_[selector.get_support()] - weights) / np.linalg.norm(weights)
        return require(error < 0.06, f"{selector.rounds_} rounds; last weights {error:.0%} from LinearSVC's")

    peer = RFE(SVC(kernel="linear"), n_features_to_select=K, step=0.1)
    return Race(ours("svm-rfe", X, y, step=step), lambda: peer.fit(X, y), check)


def same_objective(selector: Any, theirs: float) -> str:
    excess = selector.objective_ / theirs - 1
    return require(-0.01 < excess < 1e-4, f"objective {excess:+.0e} from the peer's")


def penalised(X: np.ndarray, Y: np.ndarray, W: np.ndarray, alpha: float, l1_ratio: float = 1) -> float:
    sizes = np.linalg.norm(W.reshape(X.shape[1], -1), axis=1)
    return ((Y - X @ W) ** 2).sum() / (2 * len(X)) + alpha * (
        l1_ratio * sizes + (1 - l1_ratio) * sizes**2 / 2
    ).sum()


def lasso(X: np.ndarray, y: np.ndarray, l1_ratio: float = 1) -> Race:
    from skglm import ElasticNet, Lasso

    target = (y == 0) - np.mean(y == 0)
    alpha = 0.03 * np.abs(target @ X).max() / len(y) / l1_ratio
    settings = {"alpha": alpha, "tol": 1e-5, "fit_intercept": False}
    peer = Lasso(**settings) if l1_ratio == 1 else ElasticNet(l1_ratio=l1_ratio, **settings)
    return Race(
        ours("lasso" if l1_ratio == 1 else f"elastic-net:l1_ratio={l1_ratio}", X, y == 0, alpha=alpha),
        lambda: peer.fit(X, target).coef_,
        lambda selector, w: same_objective(selector, penalised(X, target, w, alpha, l1_ratio)),
    )


def lasso_path(X: np.ndarray, y: np.ndarray) -> Race:
    """Ours must reach as many columns as the peer holds after its 100 steps."""

    def check(selector: Any, _: Any) -> str:
        w = lars_path(X, target, method="lasso", alpha_min=selector.penalty_)[2][:, -1]
        return f"{k} columns; " + same_objective(selector, penalised(X, target, w, selector.penalty_))

    target = (y == 0) - np.mean(y == 0)
    peer = partial(lars_path, X, target, method="lasso", max_iter=K)
    k = len(peer()[1])
    return Race(ours("lasso", X, y == 0, k), peer, check)


def multitask_lasso(X: np.ndarray, y: np.ndarray) -> Race:
    from skglm import MultiTaskLasso

    Y = np.eye(y.max() + 1)[y] - np.bincount(y) / len(y)
    alpha = 0.3 * np.linalg.norm(X.T @ Y, axis=1).max() / len(y)
    return Race(
        ours("lasso", X, y, alpha=alpha),
        lambda: MultiTaskLasso(alpha, tol=1e-4, fit_intercept=False).fit(X, Y).coef_.T,
        lambda selector, W: same_objective(selector, penalised(X, Y, W, alpha)),
    )


def l1_svm(X: np.ndarray, y: np.ndarray) -> Race:
    """The peer is given the C that ours has to find. The large scaling all but frees its intercept."""

    def check(selector: Any, svm: Any) -> str:
        shortfalls = np.maximum(1 - (2 * np.eye(y.max() + 1)[y] - 1) * svm.decision_function(X), 0)
        return same_objective(selector, ((shortfalls**2).sum() + np.abs(svm.coef_).sum() / C) / (2 * len(y)))

    C = 1 / (2 * len(y) * ours("l1-svm", X, y)().penalty_)
    peer = LinearSVC("l1", dual=False, C=C, intercept_scaling=100, random_state=0)
    return Race(ours("l1-svm", X, y), lambda: peer.fit(X, y), check)


def wrapper_check(X: np.ndarray, y: np.ndarray) -> Callable[[Any, Any], str]:
    def check(selector: Any, _: Any) -> str:
        folds = stratified_folds(np.arange(len(y)), y, 0)
        guesses = cross_val_predict(LinearDiscriminantAnalysis(), selector.transform(X), y, cv=folds)
        accuracy = balanced_accuracy_score(y, guesses)
        finding = f"accuracy {selector.value_:.3f}, and {accuracy:.3f} by scikit-learn"
        return require(abs(selector.value_ - accuracy) < 0.01, finding)

    return check


def sfs(X: np.ndarray, y: np.ndarray) -> Race:
    """The peer values 100 subsets, all of one column, which are its cheapest."""
    d = X.shape[1]
    peer = SequentialFeatureSelector(LinearDiscriminantAnalysis(), n_features_to_select=1, cv=5)
    subsets = sum(range(d - K + 1, d + 1))
    return Race(
        ours("sfs:criterion=lda", X, y, pool=d),
        lambda: peer.fit(X[:, :100], y),
        wrapper_check(X, y),
        subsets / 100,
    )


def sbs(X: np.ndarray, y: np.ndarray) -> Race:
    X = X[:, :: X.shape[1] // 20][:, :20].copy()
    peer = SequentialFeatureSelector(
        LinearDiscriminantAnalysis(), n_features_to_select=10, direction="backward"
    )
    return Race(ours("sbs:criterion=lda", X, y, 10), lambda: peer.fit(X, y), wrapper_check(X, y))


def floating(X: np.ndarray, y: np.ndarray) -> Race:
    from mlxtend import feature_selection

    X = X[:, :: X.shape[1] // 20][:, :20].copy()
    peer = feature_selection.SequentialFeatureSelector(LinearDiscriminantAnalysis(), 10, floating=True)
    return Race(ours("floating:criterion=lda", X, y, 10), lambda: peer.fit(X, y), wrapper_check(X, y))


def jobs(name: str, peer: str, target: float, race: Callable[..., Race], on: tuple[str, ...]) -> list[Job]:
    return [Job(f"{name}, {table}", peer, target, lambda data, t=table: race(*load(data, t))) for table in on]


PIE, COIL = TABLES[:1], TABLES[1:]
JOBS = [
    *jobs("ttest", "SciPy", 5, ttest, (WIDE,)),
    *jobs("fisher", "scikit-learn", 5, fisher, (WIDE,)),
    *jobs("pearson", "scikit-learn", 2, pearson, (WIDE,)),
    *jobs("auc", "SciPy", 2, auc, COIL),
    *jobs("gini", "scikit-learn", 2, gini, COIL),
    *jobs("chi2", "SciPy", 2, chi2, COIL),
    *jobs("mi", "fast-select", 2, mi, TABLES),
    *jobs("relief", "fast-select", 2, relief, COIL),
    *jobs("relieff", "fast-select", 2, relieff, (*COIL, WIDE)),
    *jobs("mrmr", "fast-select", 20, mrmr, TABLES),
    *jobs("jmi", "scikit-feature", 20, jmi, TABLES),
    *jobs("cmim", "scikit-feature", 20, cmim, TABLES),
    *jobs("fcbf", "scikit-feature", 20, fcbf, TABLES),
    *jobs("cfs", "fast-select", 20, cfs, TABLES),
    *jobs("svm-rfe, as many rounds", "scikit-learn", 2, partial(svm_rfe, step=0.3), TABLES),
    *jobs("svm-rfe, default step", "scikit-learn", 2, partial(svm_rfe, step=0.1), TABLES),
    *jobs("lasso, one class, one penalty", "skglm", 2, lasso, TABLES),
    *jobs("lasso, one class, path", "scikit-learn", 2, lasso_path, TABLES),
    *jobs("lasso, all classes", "skglm", 2, multitask_lasso, TABLES),
    *jobs("elastic-net, one class", "skglm", 2, partial(lasso, l1_ratio=0.5), COIL),
    *jobs("l1-svm", "scikit-learn", 2, l1_svm, COIL),
    *jobs("sfs by LDA", "scikit-learn", 2, sfs, PIE),
    *jobs("sbs by LDA, 10 of 20 columns", "scikit-learn", 2, sbs, COIL),
    *jobs("floating by LDA, 10 of 20 columns", "mlxtend", 2, floating, COIL),
]
