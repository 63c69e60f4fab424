"""A fit's sandwich covariance."""

import math

import numpy as np

from glmfast.fitting.estimate import Estimate, whole_root
from glmfast.results.clusters import ClusterShares
from glmfast.results.covariance import Covariance
from glmfast.storage.values import Json, Section, write_array, write_number


def write_sandwich(robust: Covariance) -> Json:
    clusters, triangles = zip(robust.cluster_names, robust.n_clusters, strict=True), None
    if robust.shares:
        shares = robust.shares.shares
        triangles = write_array(shares[:, *np.triu_indices(shares.shape[1])])
    return {
        "kind": robust.kind,
        "clusters": [{"name": name, "count": int(count)} for name, count in clusters],
        "diagonal": write_array(robust.own),
        "signs": write_array(robust.signs),
        "root": write_array(robust.root),
        "trace": write_number(robust.trace),
        "theta": None if robust.theta is None else write_array(robust.theta),
        "shares": triangles,
    }


def read_sandwich(section: Section, estimate: Estimate) -> Covariance:
    n, signs, is_new = len(estimate.beta), section.vector("signs"), section.version > 1
    root = section.matrix("root", n, finite=False)
    root = root if n else np.empty((0, len(signs)))  # theta may be the only parameter
    section.require(
        len(signs) == root.shape[1] and (abs(signs) == 1).all(), "signs", "1 or -1 for each column"
    )
    clusters = section.sections("clusters", 2)
    counts = tuple(cluster.count("count", 2) for cluster in clusters)
    has_theta, has_shares = (is_new and section.has(key) for key in ("theta", "shares"))
    return Covariance(
        root=root,
        signs=signs,
        own=section.vector("diagonal", n, finite=False),
        kind=section.choice("kind", ("HC0", "HC1", "HC2", "HC3")),
        cluster_names=tuple(cluster.text("name") for cluster in clusters),
        n_clusters=counts,
        trace=section.number("trace") if is_new else math.nan,
        theta=section.vector("theta", len(signs), finite=False) if has_theta else None,
        shares=_read_shares(section, estimate, counts) if has_shares else None,
    )


def _read_shares(section: Section, estimate: Estimate, counts: tuple[int, ...]) -> ClusterShares:
    is_sound = len(counts) == 1 and np.isfinite(estimate.root).all() and (estimate.own >= 0).all()
    section.require(is_sound, "shares", "null")
    size = estimate.root.shape[1] + int(np.count_nonzero(estimate.own))
    triangles = section.matrix("shares", counts[0])
    section.require(triangles.shape[1] == size * (size + 1) // 2, "shares", "upper triangles")
    shares, (rows, columns) = np.empty((counts[0], size, size)), np.triu_indices(size)
    shares[:, rows, columns] = shares[:, columns, rows] = triangles
    return ClusterShares(whole_root(estimate.root, estimate.own), shares)
