"""C4.5, slow and obvious: recursion, and a table of counts for each possible split."""

from dataclasses import dataclass, field

import numpy as np
from scipy.stats import entropy, norm

TOLERANCE = 1e-6


def extra_errors(n, errors, confidence=0.25):
    if n < TOLERANCE:
        return 0
    if errors < 1:
        base = n * (1 - confidence ** (1 / n))
        return base + errors * (extra_errors(n, 1, confidence) - base)
    if errors + 0.5 >= n:
        return max(n - errors, 0)
    z, f = norm.isf(confidence), (errors + 0.5) / n
    limit = f + z * z / (2 * n) + z * np.sqrt(f / n - f * f / n + z * z / (4 * n * n))
    return limit / (1 + z * z / n) * n - errors


@dataclass
class Node:
    counts: np.ndarray
    column: int = -1
    threshold: float = np.nan
    children: list = field(default_factory=list)


class NaiveC45:
    """Each node sees all rows, through a vector of weights that is 0 for the absent ones."""

    def __init__(self, matrix, level_counts, classes, prune=True, raising=True):
        self.matrix, self.level_counts, self.raising = matrix, level_counts, raising
        self.onehot = np.eye(classes.max() + 1)[classes]
        weights = np.ones(len(matrix))
        self.root = self.grow(weights)
        self.collapse(self.root)
        if prune:
            self.prune(self.root, weights)

    def masks(self, column, threshold):
        cells = self.matrix[:, column]
        if self.level_counts[column]:
            return [cells == level for level in range(self.level_counts[column])]
        return [cells <= threshold, cells > threshold]

    def divide(self, node, weights):
        gaps = weights * np.isnan(self.matrix[:, node.column])
        known = [weights * mask for mask in self.masks(node.column, node.threshold)]
        return [part + gaps * part.sum() / np.sum(known) for part in known]

    def score(self, column, threshold, weights):
        table = (np.array(self.masks(column, threshold)) * weights) @ self.onehot
        sizes = table.sum(axis=1)
        after = sum(row.sum() * entropy(row, base=2) for row in table if row.any())
        before = sizes.sum() * entropy(table.sum(axis=0), base=2) if sizes.any() else 0
        return (before - after) / weights.sum(), sizes

    def candidate(self, column, weights):
        if self.level_counts[column]:
            gain, sizes = self.score(column, np.nan, weights)
            return (gain, sizes, np.nan) if (sizes > 2 - TOLERANCE).sum() >= 2 else None
        cells = self.matrix[:, column]
        values = np.unique(cells[(weights > 0) & ~np.isnan(cells)])
        least = np.clip(0.1 * weights[~np.isnan(cells)].sum() / self.onehot.shape[1], 2, 25)
        cuts = [(*self.score(column, t, weights), t) for t in (values[1:] + values[:-1]) / 2]
        cuts = [cut for cut in cuts if cut[1].min() > least - TOLERANCE]
        if not cuts:
            return None
        best = cuts[0]
        for cut in cuts:
            best = cut if cut[0] > best[0] + TOLERANCE else best
        gain = best[0] - np.log2(len(cuts)) / weights.sum()
        return (gain, best[1], cells[cells <= best[2] + 1e-9].max()) if gain > TOLERANCE else None

    def grow(self, weights):
        node = Node(weights @ self.onehot)
        if weights.sum() < 4 - TOLERANCE or weights.sum() - node.counts.max() < TOLERANCE:
            return node
        found = {c: self.candidate(c, weights) for c in range(self.matrix.shape[1])}
        found = {column: split for column, split in found.items() if split}
        best = 0
        for column, (gain, sizes, threshold) in found.items():
            ratio = gain / entropy([*sizes, max(weights.sum() - sizes.sum(), 0)], base=2)
            if gain >= np.mean([s[0] for s in found.values()]) - 1e-3 and ratio > best + TOLERANCE:
                best, node.column, node.threshold = ratio, column, threshold
        if best:
            node.children = [self.grow(part) for part in self.divide(node, weights)]
        return node

    def leaves(self, node):
        return [leaf for child in node.children for leaf in self.leaves(child)] or [node]

    def collapse(self, node):
        errors = [leaf.counts.sum() - leaf.counts.max() for leaf in [node, *self.leaves(node)]]
        if sum(errors[1:]) >= errors[0] - 1e-3:
            node.children = []
        for child in node.children:
            self.collapse(child)

    def estimate(self, node, weights):
        if node.children and weights.any():
            return sum(map(self.estimate, node.children, self.divide(node, weights)))
        errors = weights.sum() - (weights @ self.onehot).max()
        return errors + extra_errors(weights.sum(), errors)

    def prune(self, node, weights):
        node.counts = weights @ self.onehot
        if not node.children:
            return
        for child, part in zip(node.children, self.divide(node, weights), strict=True):
            self.prune(child, part)
        heaviest = max(reversed(node.children), key=lambda child: round(child.counts.sum(), 6))
        as_leaf, as_it_is = self.estimate(Node(node.counts), weights), self.estimate(node, weights)
        raised = self.estimate(heaviest, weights) if self.raising else np.inf
        if as_leaf <= min(as_it_is, raised) + 0.1:
            node.children = []
        elif raised <= as_it_is + 0.1:
            vars(node).update(vars(heaviest))
            self.prune(node, weights)

    def predict_proba(self, node=None, weights=None):
        if node is None:
            node, weights = self.root, np.ones(len(self.matrix))
        if not node.children:
            return np.outer(weights, node.counts / (node.counts.sum() or 1))
        return sum(map(self.predict_proba, node.children, self.divide(node, weights)))
